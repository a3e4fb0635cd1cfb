operationId: sink
parameters: [{ $ref: "../shared/parts.yaml#/Id" }]
responses: { 204: { description: Sunk } }
