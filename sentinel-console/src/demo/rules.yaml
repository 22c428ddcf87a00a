resources:
  - match: /search
    limits:
      - rate: 75/s
    observe: ip
  - match: /orders/{orderId}
    limits:
      - rate: 20/s
        key: path:orderId
  - match: /items/{itemId}
    observe: path:itemId
  - match: payment-provider
    limits:
      - concurrency: 20
    breaker:
      error_ratio: 0.4
      min_calls: 100
