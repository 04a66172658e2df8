# yaml-language-server: $schema=../../schemas/scenario.schema.json
# Raises the rate until a tool that blocks the server misses its objective, and stops there. It then exits 1.
reference:
  transports: [http-json]
  protocols: [2025-11-25]

measures: [latency]
rate: 10..400
duration: 20s
stopOnFailure: true

workload:
  calls:
    - tool: cpu
      argsFile: work.csv

thresholds:
  - latency.p90 < 100ms
