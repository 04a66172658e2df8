# yaml-language-server: $schema=../schemas/scenario.schema.json
# The HTTP transports over TLS, at the round-trip times of a region, a continent and the globe.
extends: standard
measures: [latency, session-cost, sdk-clients]
network:
  rtt: [0, 20ms, 80ms, 200ms]
reference:
  transports: [http, sse]
  tls: true
# Round trips are counted exactly, and they make up most of each time.
rounds: 1
warmupCap: 4s
sdkClients:
  # A client takes the same number of round trips at any RTT.
  rtt: 80ms
  calls: 10
