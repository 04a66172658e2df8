# yaml-language-server: $schema=../schemas/scenario.schema.json
# Every implementation, runtime and bridge. Needs the install command, and a Python with mcp and fastmcp.
extends: standard
reference:
  implementations:
    - typescript-sdk
    - typescript-sdk+bun
    - typescript-sdk+deno
    - typescript-sdk-v1
    - tmcp
    - python-sdk
    - fastmcp
  bridges: [supergateway, supergateway-stateless, mcp-proxy, mcp-remote]
measures: [latency, throughput, session-cost, forwarding, resilience]
clients: [1, 4]
duration: 300ms
# Rounds are added while the next one is expected to end within this.
maxTime: 18m
# Without a forced collection, one reading of a Python server's memory takes up to 15 s.
sessionCost:
  rounds: 1
resilience:
  stormClients: 0
