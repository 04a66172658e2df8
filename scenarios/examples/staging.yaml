# yaml-language-server: $schema=../../schemas/scenario.schema.json
# A deployed server behind OAuth, held to an objective at a stated rate.
# Set STAGING_URL and STAGING_CLIENT_SECRET first.
targets:
  - label: staging
    url: ${STAGING_URL}
    headers:
      X-Tenant: ${STAGING_TENANT:-load-test}
    oauth:
      clientId: bench
      secretEnv: STAGING_CLIENT_SECRET

measures: [latency]
clients: 10
rate: 50
warmup: 5s
duration: 30s

workload:
  calls:
    - list: tools

thresholds:
  - latency.p99 < 250ms
  - latency.failureRate < 0.5%
