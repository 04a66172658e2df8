# yaml-language-server: $schema=../../schemas/scenario.schema.json
# Reference servers that load a model or an index first. stdio pays for that in every session, HTTP once.
reference:
  transports: [stdio, http-stream]
  protocols: 2025-11-25
  setup:
    duration: 500ms
    memory: 100MiB

measures: [session-cost]
