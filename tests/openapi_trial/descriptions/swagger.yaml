swagger: "2.0"
info: { title: Library, version: "1" }
basePath: /v2
consumes: [application/json]
security: [{ key: [] }]
securityDefinitions:
  key: { type: apiKey, in: query, name: key }
  login: { type: basic }
parameters:
  Id: { name: id, in: path, required: true, type: string }
paths:
  /books:
    get:
      operationId: find_books
      parameters:
        - { name: authors, in: query, type: array, items: { type: string } }
        - { name: years, in: query, type: array, items: { type: integer }, collectionFormat: multi }
        - { name: shelves, in: query, type: array, items: { type: string }, collectionFormat: tsv }
        - { name: X-Page, in: header, type: integer, minimum: 0, exclusiveMinimum: true }
      responses: { 200: { description: Found } }
    post:
      operationId: add_book
      security: [{ login: [] }]
      parameters: [{ name: book, in: body, required: true, schema: { $ref: "#/definitions/Book" } }]
      responses: { 201: { description: Added } }
  /books/{id}/loans:
    parameters: [{ $ref: "#/parameters/Id" }]
    post:
      operationId: lend
      consumes: [application/x-www-form-urlencoded]
      parameters:
        - { name: reader, in: formData, required: true, type: string }
        - { name: days, in: formData, type: array, items: { type: integer } }
      responses: { 201: { description: Lent } }
  /books/{id}/cover:
    parameters: [{ $ref: "#/parameters/Id" }]
    head:
      responses: { 200: { description: It has one } }
    put:
      operationId: set_cover
      consumes: [multipart/form-data]
      parameters:
        - { name: image, in: formData, required: true, type: file }
        - { name: caption, in: formData, type: string }
      responses: { 204: { description: Set } }
definitions:
  Book:
    type: object
    required: [title]
    properties:
      id: { type: string, readOnly: true }
      title: { type: string, maxLength: 40 }
      isbn: { type: string, pattern: "^97[89]-[0-9]{10}$" }
      sequel: { $ref: "#/definitions/Book" }
