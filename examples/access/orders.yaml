# Who sees which rows of the orders example. Each key is its app's id and "-demo-key".
apps:
  - { id: east, roles: [east], key_sha256: f84778bb4f19ec68726f0d02761da24639d162901df31af14c770ff6648d1c54 }
  - { id: mixed, roles: [east, small-west], key_sha256: 0ac7a1699f900ab22f4ce8e24582fa8abb9f0fa604bc0982f253f4d63fc4b5fe }
  - { id: head, roles: [everything], key_sha256: f39fd72022f27a8969cb0a8b08c5d808ed61f7f13dc1ec49e1c248afc4953a60 }

roles:
  east: { routes: ["GET /orders"], scope: { region: east } }
  small-west: { routes: ["GET /orders"], scope: { region: west, shop: [3, 5] } }
  everything: ["GET /orders"]
