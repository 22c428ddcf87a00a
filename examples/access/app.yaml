# Who may call axum-app, actix-app and gateway, when they run with --access and this file.
# These keys are public: each is its app's id and "-demo-key". `sentinel keygen` makes real ones.
apps:
  - id: shop
    key_sha256: 5a00e75d69fa9ec25903c15a3cf1a891aaf28727f0ecd2a0aa7748eb610e1324
    roles: [reader]
    attributes: { company: acme }

  - id: ops
    keys:
      - sha256: d428fc11ed3fc4326beedaad8207f74367127007c3688aa51b311679c44718a2
        expires: 2099-01-01
    roles: [reader, operator]
    attributes: { company: acme }

roles:
  reader: ["GET /users/{id}", "GET /slow"]
  operator: ["/status/{code}", "/admin/*"]

public: ["GET /hello"]

addresses:
  - deny_file: blocked.txt
  - routes: ["/admin/*"]
    allow: [127.0.0.0/8, "::1", 192.168.1.*]
