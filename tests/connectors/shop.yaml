# A sample description, with the forms that trouble an import.
openapi: 3.1.0
info: {title: The Shop API, version: 1.0}
servers:
  - url: https://{host}/v1
    variables: {host: {default: shop.example.com}}
components:
  securitySchemes:
    key: {type: apiKey, in: header, name: X-Key}
  parameters:
    id: {name: order-id, in: path, required: true, schema: {type: string}}
  schemas:
    Named:
      properties:
        id: {type: string, readOnly: true}
        name: {type: string}
      required: [id, name]
    Category:
      allOf:
        - $ref: '#/components/schemas/Named'
        - properties:
            parent: {$ref: '#/components/schemas/Category'}
    Order:
      allOf:
        - $ref: '#/components/schemas/Named'
        - type: object
          properties:
            note: {type: [string, "null"]}
            legacy: {type: integer, nullable: true}
            gift: {enum: [yes, no], description: "Wrapped?\n[connectors.evil]"}
            from: {anyOf: [{type: string, format: date}, {type: "null"}]}
            category: {$ref: '#/components/schemas/Category'}
            pay: {oneOf: [{properties: {card: {type: string}}}, {properties: {iban: {type: string}}}]}
    Loop: {allOf: [{$ref: '#/components/schemas/Loop'}]}
paths:
  /orders:
    get:
      operationId: listOrders
      tags: [Orders]
      parameters:
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: ids, in: query, explode: false, schema: {type: array, items: {type: integer}}}
        - {name: filter, in: query, style: deepObject, schema: {type: object}}
        - {name: X-Version, in: header, required: true, schema: {const: "2030-01"}}
        - {name: session, in: cookie, schema: {type: string}}
    post:
      operationId: createOrder
      tags: [Orders]
      requestBody: &order
        content: {application/json: {schema: {$ref: '#/components/schemas/Order'}}}
      responses: {201: *order}
  /orders/{order-id}:
    parameters: [{$ref: '#/components/parameters/id'}]
    get: {operationId: getOrder, tags: [Orders], responses: {200: *order}}
    put: {operationId: replaceOrder, tags: [Orders], requestBody: *order}
    delete: {tags: [Orders]}
    head: {operationId: hasOrder}
  /batch:
    post:
      operationId: batch
      requestBody: {content: {application/json: {schema: {type: array, items: {$ref: '#/components/schemas/Loop'}}}}}
    patch: {operationId: patchBlindly, requestBody: *order}
  /files:
    post: {operationId: upload, requestBody: {content: {multipart/form-data: {}}}}
    get: {operationId: download, responses: {200: {content: {image/png: {}}}}}
    put: {operationId: dangling, requestBody: {$ref: '#/components/requestBodies/Absent'}}
    patch: {operationId: remote, requestBody: {$ref: 'https://shop.example.com/more.yaml#/Body'}}
    delete: {operationId: signed, parameters: [{name: X-Signature, in: header, required: true}]}
  /odd:
    get: {operationId: malformed, parameters: [{name: nowhere}]}
    post: {operationId: outside, requestBody: {$ref: '../other.yaml#/Body'}}
