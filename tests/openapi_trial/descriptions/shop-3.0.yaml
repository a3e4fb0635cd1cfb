openapi: 3.0.3
info: { title: Shop, version: "1" }
security: [{ token: [] }]
paths:
  /orders:
    get:
      operationId: orders/list
      parameters:
        - { name: q, in: query, schema: { type: string } }
        - { name: sizes, in: query, explode: false, schema: { type: array, items: { type: integer } } }
        - { name: X-Trace, in: header, schema: { type: string, format: uuid } }
        - { name: basket, in: cookie, schema: { type: string } }
      responses: { 200: { description: Found } }
    post:
      operationId: orders/create
      requestBody:
        required: true
        content:
          application/x-www-form-urlencoded:
            schema:
              type: object
              required: [lines]
              properties:
                lines: { type: array, items: { $ref: "#/components/schemas/Line" } }
                gift: { $ref: "#/components/schemas/Line" }
            encoding: { lines: { style: deepObject, explode: true } }
      responses: { 201: { description: Made } }
  /orders/{id}:
    parameters: [{ name: id, in: path, required: true, style: matrix, schema: { type: integer } }]
    patch:
      operationId: orders/change
      requestBody:
        required: true
        content:
          application/json-patch+json: { schema: { type: array, items: { type: object } } }
          application/merge-patch+json: { schema: { $ref: "#/components/schemas/Line" } }
      responses: { 200: { description: Changed } }
  /payments:
    post:
      operationId: pay
      requestBody:
        required: true
        content:
          application/json:
            schema:
              oneOf: [{ $ref: "#/components/schemas/Card" }, { $ref: "#/components/schemas/Cash" }]
              discriminator: { propertyName: by }
      responses: { 200: { description: Paid } }
  /receipts:
    put:
      operationId: keep_receipt
      requestBody:
        required: true
        content: { application/pdf: { schema: { type: string, format: binary } } }
      responses: { 204: { description: Kept } }
components:
  securitySchemes:
    token: { type: http, scheme: bearer }
  schemas:
    Line:
      type: object
      required: [sku]
      properties:
        sku: { type: string }
        count: { type: integer, minimum: 1 }
    Card: { type: object, properties: { by: { type: string }, number: { type: string } } }
    Cash: { type: object, properties: { by: { type: string }, change: { type: number, nullable: true } } }
