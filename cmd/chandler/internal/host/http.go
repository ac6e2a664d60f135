package host

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/felixge/httpsnoop"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// newHTTPServer returns an empty server if HTTP is off, so that stopping needs no special case.
func (h *Host) newHTTPServer() *http.Server {
	if h.HTTP == nil {
		return &http.Server{}
	}

	// From the inside out. CORS comes before the token, since a browser's preflight request has none.
	content := h.recordRequests(h.server.Handler())
	content = h.limitStalls(content)
	content = h.credentials.RequireToken(content)
	content = h.allowOrigins(content)

	metrics := promhttp.HandlerFor(h.metrics.registry, promhttp.HandlerOpts{})

	routes := http.NewServeMux()
	routes.Handle("/", content)
	routes.Handle("GET /metrics", h.credentials.RequireToken(metrics))
	routes.HandleFunc("GET /healthz", serveOK)
	routes.HandleFunc("GET /readyz", h.serveReadiness)
	return &http.Server{
		Handler:           routes,
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(h.Log.Handler(), slog.LevelDebug),
	}
}

func (h *Host) serveHTTP(httpServer *http.Server) error {
	listener := h.HTTP
	if config := h.credentials.TLSConfig(); config != nil {
		listener = tls.NewListener(listener, config)
	}
	if err := httpServer.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func serveOK(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") }

func (h *Host) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if h.stopping.Err() != nil {
		http.Error(w, "stopping", http.StatusServiceUnavailable)
		return
	}
	if !h.health.isWhole() {
		http.Error(w, "the catalog's file is damaged", http.StatusServiceUnavailable)
		return
	}
	serveOK(w, r)
}

// allowOrigins handles CORS.
func (h *Host) allowOrigins(next http.Handler) http.Handler {
	if len(h.CORSOrigins) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Vary", "Origin")
		origin := r.Header.Get("Origin")
		if !h.isAllowedOrigin(origin) {
			next.ServeHTTP(w, r)
			return
		}

		w.Header().Set("Access-Control-Allow-Origin", origin)
		w.Header().Set("Access-Control-Expose-Headers", "ETag")
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", "GET, HEAD, POST")
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, If-None-Match")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (h *Host) isAllowedOrigin(origin string) bool {
	if origin == "" {
		return false
	}
	return slices.Contains(h.CORSOrigins, origin) || slices.Contains(h.CORSOrigins, "*")
}

// limitStalls gives the request's body and each write a deadline, in place of one for the
// whole of a large reply. A watch has no deadline for writes, and ends when the host stops.
func (h *Host) limitStalls(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// HTTP/1 and HTTP/2 both support deadlines, so setting one does not fail.
		connection := http.NewResponseController(w)
		if r.ContentLength != 0 {
			_ = connection.SetReadDeadline(time.Now().Add(h.StallTimeout))
		}

		if strings.HasSuffix(r.URL.Path, ":watch") {
			h.serveUntilStopping(next, w, r)
			return
		}

		// The last request on this connection may have left a deadline.
		_ = connection.SetWriteDeadline(time.Time{})
		withDeadline := func(write httpsnoop.WriteFunc) httpsnoop.WriteFunc {
			return func(data []byte) (int, error) {
				_ = connection.SetWriteDeadline(time.Now().Add(h.StallTimeout))
				return write(data)
			}
		}
		next.ServeHTTP(httpsnoop.Wrap(w, httpsnoop.Hooks{Write: withDeadline}), r)
	})
}

func (h *Host) serveUntilStopping(next http.Handler, w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	unregister := context.AfterFunc(h.stopping, cancel)
	defer unregister()
	next.ServeHTTP(w, r.WithContext(ctx))
}

func (h *Host) recordRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		began := time.Now()
		result := httpsnoop.Metrics{Code: http.StatusOK}
		// A handler cuts a reply short by panicking, and that request counts too.
		defer func() {
			took := time.Since(began)
			h.metrics.observeRequest("http", routeGroup(r.URL.Path), strconv.Itoa(result.Code), took)
			h.Log.Debug("request", "method", r.Method, "path", r.URL.Path, "code", result.Code, "took", took)
		}()
		result.CaptureMetrics(w, func(w http.ResponseWriter) { next.ServeHTTP(w, r) })
	})
}

// routeGroup stands for a path in metrics, whose labels must have few values.
func routeGroup(path string) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	if first == "v1" || first == "api" {
		return "/" + first
	}
	return "pages"
}
