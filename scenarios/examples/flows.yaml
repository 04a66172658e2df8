# yaml-language-server: $schema=../../schemas/scenario.schema.json
# Create, read and delete, as an agent would. It runs as it is, on the reference servers; add targets for your own.
reference:
  transports: [stdio, http-stream]

measures: [latency]
rate: 20 # flows per second

workload:
  setup:
    - tool: create_note
      args: { text: pinned }
      capture: { pinned: $.id }
  flows:
    - label: note-lifecycle
      steps:
        - tool: create_note
          args: { text: "{{unique}}" }
          capture: { id: $.id }
        - thinkTime: 20ms
        - parallel:
            - tool: read_note
              args: { id: "{{var:id}}" }
            - tool: read_note
              label: read_pinned
              args: { id: "{{var:pinned}}" }
              expect: { contains: pinned }
        - tool: delete_note
          args: { id: "{{var:id}}" }
  teardown:
    - tool: delete_note
      args: { id: "{{var:pinned}}" }

thresholds:
  - latency.p50{flow=note-lifecycle} < 100ms
  - latency.p50{tool=read_note} < 50ms
