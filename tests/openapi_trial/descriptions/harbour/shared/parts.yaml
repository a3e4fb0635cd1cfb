Id: { name: id, in: path, required: true, schema: { type: integer } }
Named:
  type: object
  properties: { serial: { type: integer, readOnly: true }, name: { type: string } }
Boat:
  allOf:
    - $ref: "#/Named"
    - { required: [serial, name], properties: { tender: { $ref: "#/Boat" } } }
