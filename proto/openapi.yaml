# What the OpenAPI document says beyond the .proto files.
openapiOptions:
  file:
    - file: chandler/catalog/v1/service.proto
      option:
        info:
          title: Chandler catalog API
          version: v1
        securityDefinitions:
          security:
            token:
              type: TYPE_API_KEY
              in: IN_HEADER
              name: Authorization
              description: '"Bearer " and the token, if the server has one.'
        security:
          - securityRequirement: {}
          - securityRequirement:
              token: {}
  method:
    - method: chandler.catalog.v1.CatalogService.GetIcon
      option:
        produces: [image/png, image/jpeg, image/gif, image/webp, image/svg+xml]
        responses:
          "200":
            description: The image.
            schema:
              jsonSchema: {type: [STRING], format: binary}
    - method: chandler.catalog.v1.CatalogService.StreamManifests
      option:
        responses:
          "200":
            description: A Kubernetes List of the bundle's inline objects.
            schema:
              jsonSchema: {type: [OBJECT]}
