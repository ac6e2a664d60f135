# The HTTP routes of CatalogService. Snapshots and exports are for gRPC only.
type: google.api.Service
config_version: 3
http:
  rules:
    - selector: chandler.catalog.v1.CatalogService.GetCatalog
      get: /v1/catalog
    - selector: chandler.catalog.v1.CatalogService.WatchCatalog
      get: /v1/catalog:watch
    - selector: chandler.catalog.v1.CatalogService.Resolve
      post: /v1/catalog:resolve
      body: "*"
    - selector: chandler.catalog.v1.CatalogService.ListPackages
      get: /v1/packages
    - selector: chandler.catalog.v1.CatalogService.GetPackage
      get: /v1/packages/{package}
    - selector: chandler.catalog.v1.CatalogService.GetIcon
      get: /v1/packages/{package}/icon
    - selector: chandler.catalog.v1.CatalogService.GetChannel
      get: /v1/packages/{package}/channels/{channel}
    - selector: chandler.catalog.v1.CatalogService.GetBundle
      get: /v1/packages/{package}/bundles/{bundle}
    - selector: chandler.catalog.v1.CatalogService.StreamManifests
      get: /v1/packages/{package}/bundles/{bundle}/manifests
    - selector: chandler.catalog.v1.CatalogService.GetUpgradePath
      get: /v1/packages/{package}/upgradePath
