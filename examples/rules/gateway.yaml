resources:
  # The gateway has no routes of its own, so the templates here name its requests.
  - match: /users/{id}
    limits:
      - rate: 3/min
        key: ip

  # With --access, the origin is the app that the key belongs to.
  - match: /slow
    limits:
      - rate: 2/min
        key: origin
      - rate: 3/min
        key: attr:company

  - group: admin
    limits:
      - rate: 1/min

  # The outbound client.
  - match: upstream
    limits:
      - concurrency: 100
    breaker: { error_count: 2, min_calls: 3, open_for: 30s }

groups:
  admin: [/admin/**]
