openapi: 3.1.0
info: { title: Notes, version: "1" }
paths:
  /notes/{path}:
    parameters: [{ name: path, in: path, required: true, schema: { type: string } }]
    put:
      operationId: write
      requestBody: { required: true, content: { text/plain: { schema: { type: string } } } }
    post:
      operationId: comment
      requestBody:
        content:
          application/json:
            schema: { type: object, required: [body], properties: { body: { type: string } } }
  /search:
    get:
      operationId: search
      parameters:
        - name: where
          in: query
          content: { application/json: { schema: { $ref: "#/components/schemas/Filter" } } }
        - name: near
          in: query
          style: deepObject
          explode: true
          schema: { type: object, properties: { x: { type: number }, y: { type: number } } }
  /imports:
    post:
      operationId: import
      requestBody:
        required: true
        content:
          application/json: { schema: { type: object, properties: { url: { type: string, format: uri } } } }
          multipart/form-data:
            schema:
              type: object
              required: [files]
              properties:
                files: { type: array, items: { type: string, contentMediaType: application/octet-stream } }
                keep: { $ref: "#/components/schemas/Filter" }
components:
  schemas:
    Filter:
      type: object
      properties:
        kind: { const: note }
        size: { type: [integer, "null"], exclusiveMinimum: 0 }
        span: { type: array, prefixItems: [{ type: string, format: date }, { type: integer }] }
        or: { type: array, items: { $ref: "#/components/schemas/Filter" } }
