# The rules of axum-app and actix-app. Edit this file while one runs: a save is in force at once,
# and a mistake is logged while the last good rules stay. docs/rules.md lists every field.
resources:
  - match: /hello
    limits:
      - rate: 5/10s             # never more than 5 calls in any 10 seconds

  - match: GET /users/{id}      # a route's template, whatever the id
    limits:
      - rate: 100/s
      - rate: 3/min
        key: path:id            # each id has its own 3
        overrides: { vip: 50 }

  - match: /slow                # try /slow?ms=5000 from three terminals
    limits:
      - concurrency: 2

  - match: /status/{code}       # five calls to /status/500 open this for 10 seconds
    breaker: { error_ratio: 0.5, min_calls: 5, open_for: 10s }

  - match: "*"                  # every route that has no limits of its own
    limits:
      - rate: 20/s
        key: ip
