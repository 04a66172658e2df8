# yaml-language-server: $schema=../schemas/scenario.schema.json
# A first look. One round gives no intervals.
extends: standard
rounds: 1
duration: 300ms
resilience:
  stormClients: 0
