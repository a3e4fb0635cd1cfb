openapi: 3.0.3
info: { title: Harbour, version: "1" }
paths:
  /boats/{id}:
    put: { $ref: operations/moor.yaml }
    delete: { $ref: operations/sink.yaml }
