// Package rest serves chandler.catalog.v1 as JSON over HTTP.
package rest

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/grpc-ecosystem/grpc-gateway/v2/runtime"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	gateway "github.com/chandler-dev/chandler/server/internal/rest/catalogv1"
)

const maxRequestSize = 1 << 20

// Mount adds the routes, but for the one that [Watch] serves.
func Mount(routes *http.ServeMux, service catalogv1.CatalogServiceServer) {
	generated := runtime.NewServeMux(
		// A channel's name may hold an escaped slash.
		runtime.WithUnescapingMode(runtime.UnescapingModeAllExceptReserved),
		runtime.WithMarshalerOption(runtime.MIMEWildcard, &runtime.JSONPb{MarshalOptions: protojson.MarshalOptions{EmitDefaultValues: true}}),
		runtime.WithRoutingErrorHandler(func(_ context.Context, _ *runtime.ServeMux, _ runtime.Marshaler, w http.ResponseWriter, r *http.Request, code int) {
			writeStatus(w, code, status.Newf(codes.NotFound, "there is no %s %s; see /openapi.json", r.Method, r.URL.Path))
		}),
	)
	// Registering in process cannot fail.
	_ = gateway.RegisterCatalogServiceHandlerServer(context.Background(), generated, service)
	routes.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodHead {
			r = r.Clone(r.Context())
			r.Method = http.MethodGet
		}
		http.MaxBytesHandler(generated, maxRequestSize).ServeHTTP(w, r)
	})
	routes.HandleFunc("GET /v1/packages/{package}/icon", icon(service))
	routes.HandleFunc("GET /v1/packages/{package}/bundles/{bundle}/manifests", manifests(service))
	routes.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, catalogv1.OpenAPI)
	})
}

func writeStatus(w http.ResponseWriter, code int, s *status.Status) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	body, _ := protojson.Marshal(s.Proto())
	_, _ = w.Write(body)
}

func writeError(w http.ResponseWriter, err error) {
	writeStatus(w, runtime.HTTPStatusFromCode(status.Code(err)), status.Convert(err))
}

// icon goes by the content, since the author's media type may be wrong or hostile.
func icon(service catalogv1.CatalogServiceServer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		found, err := service.GetIcon(r.Context(), &catalogv1.GetIconRequest{Package: r.PathValue("package")})
		if err != nil {
			writeError(w, err)
			return
		}
		mediaType := http.DetectContentType(found.GetData())
		if !strings.HasPrefix(mediaType, "image/") {
			if mediaType = "application/octet-stream"; bytes.Contains(found.GetData(), []byte("<svg")) {
				mediaType = "image/svg+xml"
			}
		}
		w.Header().Set("Content-Type", mediaType)
		// An SVG that is opened by itself is a document, and could otherwise run script.
		w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'")
		_, _ = w.Write(found.GetData())
	}
}

// A stream passes a service's replies to a function. The services call nothing else on it.
type stream[Reply any] struct {
	grpc.ServerStream
	ctx  context.Context
	send func(*Reply) error
}

func (s stream[Reply]) Context() context.Context { return s.ctx }
func (s stream[Reply]) Send(reply *Reply) error  { return s.send(reply) }

func manifests(service catalogv1.CatalogServiceServer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		const opening = `{"apiVersion":"v1","kind":"List","items":[`
		w.Header().Set("Content-Type", "application/json")
		separator := opening
		request := &catalogv1.StreamManifestsRequest{Package: r.PathValue("package"), Bundle: r.PathValue("bundle"), Digest: r.FormValue("digest")}
		err := service.StreamManifests(request, stream[catalogv1.StreamManifestsResponse]{ctx: r.Context(), send: func(reply *catalogv1.StreamManifestsResponse) error {
			if reply.GetChunk().GetInfo() != nil {
				_, _ = io.WriteString(w, separator)
				separator = ","
			}
			_, err := w.Write(reply.GetChunk().GetData())
			return err
		}})
		switch {
		case err == nil:
			_, _ = io.WriteString(w, strings.TrimPrefix(separator, ",")+"]}\n")
		case separator == opening:
			// Otherwise the list is left unclosed, which no reader takes for a whole one.
			writeError(w, err)
		}
	}
}

// Watch sends a line of JSON for each digest, in the gateway's form for a stream.
func Watch(service catalogv1.CatalogServiceServer) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		w.Header().Set("Cache-Control", "no-store")
		connection := http.NewResponseController(w)
		// Not every writer has a deadline to lift.
		_ = connection.SetWriteDeadline(time.Time{})
		// The stream ends only when the client or the server goes away.
		_ = service.WatchCatalog(nil, stream[catalogv1.WatchCatalogResponse]{ctx: r.Context(), send: func(event *catalogv1.WatchCatalogResponse) error {
			fmt.Fprintf(w, `{"result":{"digest":%q}}`+"\n", event.GetDigest())
			return connection.Flush()
		}})
	}
}
