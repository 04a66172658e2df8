# yaml-language-server: $schema=../../schemas/scenario.schema.json
# A day in the life of a server: a weighted mix of calls, checked replies, pauses and session churn.
# It runs as it is in a checkout, where server-everything is installed.
targets:
  - label: everything
    command: npx --no-install mcp-server-everything stdio

measures: [latency, throughput]
clients: [1, 4]
duration: 2s

workload:
  thinkTime: 1ms
  callsPerSession: 1000
  calls:
    - tool: echo
      weight: 6
      args: { message: "order {{unique}} for {{pick:north|south}}" }
      echoes: true
    - tool: get-sum
      weight: 2
      argsFile: sums.jsonl
      expect: { matches: 'is -?\d+' }
    - resource: "demo://resource/dynamic/text/{{int:1-50}}"
    - prompt: args-prompt
      args: { city: Lisbon }
      expect: { contains: Lisbon }
    - list: tools

thresholds:
  - latency.p50{tool=echo} < 20ms
  - throughput.failureRate < 0.1%
