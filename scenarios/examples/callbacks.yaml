# yaml-language-server: $schema=../../schemas/scenario.schema.json
# A tool that asks the user for confirmation: its cost on each transport, and whether it survives round-robin routing.
measures: [latency, resilience]
rounds: 2

workload:
  elicit: { confirmed: true }
  calls:
    - tool: confirm
      args: { text: "{{unique}}" }
      expect: { structured: { answer: { action: accept } } }

resilience:
  faults: [round-robin]
  stormClients: 0
