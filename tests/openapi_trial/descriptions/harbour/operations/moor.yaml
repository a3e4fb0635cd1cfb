operationId: moor
parameters: [{ $ref: "../shared/parts.yaml#/Id" }]
requestBody:
  required: true
  content: { application/json: { schema: { $ref: "../shared/parts.yaml#/Boat" } } }
responses: { 200: { description: Moored } }
