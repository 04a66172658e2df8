# yaml-language-server: $schema=../../schemas/scenario.schema.json
# One server of your own over two transports. Change the commands and the tool to yours.
targets:
  - label: stdio
    command: node server.js --stdio
  - label: http
    start: node server.js --port {port}
    url: http://127.0.0.1:{port}/mcp

measures: [latency, throughput, session-cost, resilience]

workload:
  calls:
    - tool: search
      args: { query: "{{pick:invoice|receipt|refund}}" }
      resend: true
