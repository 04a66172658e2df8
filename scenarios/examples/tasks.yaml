# yaml-language-server: $schema=../../schemas/scenario.schema.json
# A tool that runs as a task of 100 ms: the time until it is accepted, the time to its result, and its polls.
reference:
  protocols: [2026-07-28]

measures: [latency]
rate: 20
duration: 2s
rounds: 2

workload:
  calls:
    - tool: run_task
      args: { ms: 100 }
      task: true
      pollInterval: 25ms

thresholds:
  - latency.acceptP50 < 50ms
