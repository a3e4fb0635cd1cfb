openapi: 3.1.0
info:
  title: OpenDirect
  version: "2.1"
  description: >-
    The OpenDirect 2.1 operations that the IAB Tech Lab buyer agent uses. Sellers differ in what they
    return and in which fields they need, so replies are left open and bodies take further fields.
servers:
  - url: http://localhost:3000/api/v2.1

paths:
  /products:
    get:
      operationId: list_products
      summary: Lists the advertising products on sale.
      parameters:
        - { name: limit, in: query, description: How many to return., schema: { type: integer, minimum: 1 } }
        - { name: offset, in: query, description: How many to pass over., schema: { type: integer, minimum: 0 } }
      responses: { "200": { $ref: "#/components/responses/Found" } }
  /products/{id}:
    get:
      operationId: get_product
      summary: Gets one product.
      parameters: [{ $ref: "#/components/parameters/Id" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }
  /products/avails:
    post:
      operationId: check_avails
      summary: Asks how much of a product is free between two dates, and at what price.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/AvailsSearch" } } }
      responses: { "200": { $ref: "#/components/responses/Found" } }

  /accounts:
    get:
      operationId: list_accounts
      summary: Lists the buyer's accounts.
      parameters: [{ $ref: "#/components/parameters/Skip" }, { $ref: "#/components/parameters/Top" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }
    post:
      operationId: create_account
      summary: Opens an account for an advertiser.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Account" } } }
      responses: { "2XX": { $ref: "#/components/responses/Saved" } }
  /accounts/{id}:
    parameters: [{ $ref: "#/components/parameters/Id" }]
    get:
      operationId: get_account
      summary: Gets one account.
      responses: { "200": { $ref: "#/components/responses/Found" } }

  /accounts/{accountId}/orders:
    parameters: [{ $ref: "#/components/parameters/Account" }]
    get:
      operationId: list_orders
      summary: Lists an account's orders.
      parameters: [{ $ref: "#/components/parameters/Skip" }, { $ref: "#/components/parameters/Top" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }
    post:
      operationId: create_order
      summary: Creates an order, which holds a campaign's budget and its lines.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Order" } } }
      responses: { "2XX": { $ref: "#/components/responses/Saved" } }
  /accounts/{accountId}/orders/{id}:
    parameters: [{ $ref: "#/components/parameters/Account" }, { $ref: "#/components/parameters/Id" }]
    get:
      operationId: get_order
      summary: Gets one order.
      responses: { "200": { $ref: "#/components/responses/Found" } }
    patch:
      operationId: update_order
      summary: Changes the given fields of an order.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Order" } } }
      responses: { "200": { $ref: "#/components/responses/Saved" } }

  /accounts/{accountId}/orders/{orderId}/lines:
    parameters: [{ $ref: "#/components/parameters/Account" }, { $ref: "#/components/parameters/Order" }]
    get:
      operationId: list_lines
      summary: Lists an order's lines.
      parameters: [{ $ref: "#/components/parameters/Skip" }, { $ref: "#/components/parameters/Top" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }
    post:
      operationId: create_line
      summary: Adds a draft line, a quantity of one product, to an order.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Line" } } }
      responses: { "2XX": { $ref: "#/components/responses/Saved" } }
  /accounts/{accountId}/orders/{orderId}/lines/{id}:
    parameters:
      - $ref: "#/components/parameters/Account"
      - $ref: "#/components/parameters/Order"
      - $ref: "#/components/parameters/Id"
    get:
      operationId: get_line
      summary: Gets one line.
      responses: { "200": { $ref: "#/components/responses/Found" } }
    # OpenAPI allows one operation for a path and method, so the buyer's reserve_line, book_line and
    # cancel_line are one here.
    patch:
      operationId: update_line_status
      summary: Reserves, books or cancels a line.
      parameters:
        - { name: action, in: query, required: true, schema: { type: string, enum: [reserve, book, cancel] } }
      responses: { "200": { $ref: "#/components/responses/Saved" } }
  /accounts/{accountId}/orders/{orderId}/lines/{id}/stats:
    parameters:
      - $ref: "#/components/parameters/Account"
      - $ref: "#/components/parameters/Order"
      - $ref: "#/components/parameters/Id"
    get:
      operationId: get_line_stats
      summary: Reports a line's delivery and spend.
      responses: { "200": { $ref: "#/components/responses/Found" } }

  /accounts/{accountId}/creatives:
    parameters: [{ $ref: "#/components/parameters/Account" }]
    get:
      operationId: list_creatives
      summary: Lists an account's creatives.
      parameters: [{ $ref: "#/components/parameters/Skip" }, { $ref: "#/components/parameters/Top" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }
    post:
      operationId: create_creative
      summary: Adds a creative to an account.
      requestBody:
        required: true
        content: { application/json: { schema: { $ref: "#/components/schemas/Creative" } } }
      responses: { "2XX": { $ref: "#/components/responses/Saved" } }
  /accounts/{accountId}/creatives/{id}:
    parameters: [{ $ref: "#/components/parameters/Account" }]
    get:
      operationId: get_creative
      summary: Gets one creative.
      parameters: [{ $ref: "#/components/parameters/Id" }]
      responses: { "200": { $ref: "#/components/responses/Found" } }

components:
  parameters:
    Account: { name: accountId, in: path, required: true, schema: { type: string } }
    Order: { name: orderId, in: path, required: true, schema: { type: string } }
    # The buyer's MCP tools call it id too, so one set of arguments serves both protocols.
    Id: { name: id, in: path, required: true, schema: { type: string } }
    Skip: { name: $skip, in: query, description: How many to pass over., schema: { type: integer, minimum: 0 } }
    Top: { name: $top, in: query, description: How many to return., schema: { type: integer, minimum: 1 } }

  responses:
    Found:
      description: What was asked for.
      content: { application/json: {} }
    Saved:
      description: The object as the seller now holds it.
      content: { application/json: {} }

  schemas:
    Instant: { type: string, description: "An ISO 8601 time, such as 2027-04-01T00:00:00Z." }
    Money: { type: number, minimum: 0 }
    Currency: { type: string, description: "An ISO 4217 code, such as USD." }
    Extension: { type: object, description: Fields agreed with the seller. }

    AvailsSearch:
      type: object
      description: >-
        OpenDirect 2.1 takes productids, accountid and advertiserbrandid. Older sellers take productid instead.
      required: [startdate, enddate]
      properties:
        productids: { type: array, items: { type: string } }
        accountid: { type: string }
        advertiserbrandid: { type: string }
        productid: { type: string, description: For sellers that refuse productids. }
        startdate: { $ref: "#/components/schemas/Instant" }
        enddate: { $ref: "#/components/schemas/Instant" }
    Account:
      type: object
      required: [name, advertiserid, buyerid]
      properties:
        name: { type: string, maxLength: 255 }
        advertiserid: { type: string }
        buyerid: { type: string }
        ext: { $ref: "#/components/schemas/Extension" }
    Order:
      type: object
      properties:
        name: { type: string, maxLength: 100 }
        accountid: { type: string, description: The same as accountId. }
        publisherid: { type: string }
        budget: { $ref: "#/components/schemas/Money" }
        currency: { $ref: "#/components/schemas/Currency" }
        startdate: { $ref: "#/components/schemas/Instant" }
        enddate: { $ref: "#/components/schemas/Instant" }
        ext: { $ref: "#/components/schemas/Extension" }
    Line:
      type: object
      required: [name, productid, qty]
      properties:
        name: { type: string, maxLength: 200 }
        orderid: { type: string, description: The same as orderId. }
        productid: { type: string }
        qty: { type: integer, minimum: 0, description: "Impressions, or other units of the rate type." }
        ratetype: { type: string, enum: [CPM, CPMV, CPC, CPD, FlatRate] }
        rate: { $ref: "#/components/schemas/Money" }
        startdate: { $ref: "#/components/schemas/Instant" }
        enddate: { $ref: "#/components/schemas/Instant" }
        targeting: { type: object }
        ext: { $ref: "#/components/schemas/Extension" }
    Creative:
      type: object
      required: [name]
      properties:
        name: { type: string, maxLength: 255 }
        accountid: { type: string, description: The same as accountId. }
        language: { type: string, description: An ISO 639-1 code. }
        clickUrl: { type: string }
        creativeAsset: { type: object }
        ext: { $ref: "#/components/schemas/Extension" }
