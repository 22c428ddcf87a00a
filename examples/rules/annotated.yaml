resources:
  - match: getUser
    limits:
      - rate: 2/min
        key: arg:id
    breaker: { error_ratio: 0.5, min_calls: 10 }
