# yaml-language-server: $schema=../schemas/scenario.schema.json
# For figures that others will quote. Run it on an otherwise idle machine.
extends: full
measures: [latency, throughput, session-cost, resilience, payload, streaming, overhead, capacity]
rounds: 10
witness: true
capacity:
  rounds: 3
resilience:
  faults: [all, presets]
