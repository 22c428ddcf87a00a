openapi: 3.1.0
info: { title: Shop, version: "1" }
paths:
  /search:
    get: { summary: Search the catalogue, tags: [browse] }
  /items/{itemId}:
    get: { summary: Show an item, tags: [browse, by-id] }
  /orders/{orderId}:
    get: { summary: Show an order, tags: [orders] }
  /users/{userId}:
    get: { summary: Show a profile, tags: [by-id] }
  /cart:
    post: { summary: Add to the cart, tags: [orders] }
  /checkout:
    post: { summary: Pay for the cart, tags: [orders, critical] }
