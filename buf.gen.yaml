version: v2
plugins:
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go]
    out: proto
    opt: paths=source_relative
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-go-grpc]
    out: proto
    opt: paths=source_relative
  # The gateway stands alone, so that clients need not link it.
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-grpc-gateway]
    out: server/internal/rest/catalogv1
    opt:
      - module=github.com/chandler-dev/chandler/proto/chandler/catalog/v1
      - standalone=true
      - grpc_api_configuration=proto/http.yaml
  - local: [go, tool, -modfile=tools/go.mod, protoc-gen-openapiv2]
    out: proto/chandler/catalog/v1
    opt:
      - allow_merge=true
      - merge_file_name=catalog
      - openapi_naming_strategy=simple
      - grpc_api_configuration=proto/http.yaml
      - openapi_configuration=proto/openapi.yaml
