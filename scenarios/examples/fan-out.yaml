# yaml-language-server: $schema=../../schemas/scenario.schema.json
# How long a resource update takes to reach each subscriber: on the GET stream, on legacy SSE and on subscriptions/listen.
reference:
  transports: [http-stream, sse]

measures: [fan-out]
rounds: 2

# For your own server, add targets, the URI as "resource" here, and the tool that updates it under workload.calls.
fanOut:
  subscribers: [1, 10, 100, 1000]

thresholds:
  - fan-out.p50{subscribers=100} < 250ms
