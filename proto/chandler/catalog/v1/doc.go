// Package catalogv1 is the protocol chandler.catalog.v1: its messages, its gRPC
// stubs and its OpenAPI document, all generated from the .proto files beside it.
//
// The protocol only ever grows, so a program built with this package keeps
// working with later servers. Most programs want package client instead.
package catalogv1

import _ "embed"

// OpenAPI describes the HTTP routes of [CatalogServiceServer], as OpenAPI 2.0 in JSON.
//
//go:embed catalog.swagger.json
var OpenAPI string
