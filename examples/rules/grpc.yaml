resources:
  - match: /grpc.health.v1.Health/Check
    limits:
      - rate: 2/min
        key: ip
