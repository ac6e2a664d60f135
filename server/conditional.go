package server

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/chandler-dev/chandler/internal/version"
	"github.com/chandler-dev/chandler/server/internal/service"
)

// conditional answers a whole request from one catalog. Since a reply depends only
// on that and on the program, one ETag serves every URL.
func conditional(holder *service.Holder, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, current, release, err := holder.Pin(r.Context())
		if err != nil {
			http.Error(w, "the server is stopping", http.StatusServiceUnavailable)
			return
		}
		defer release()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.Method != http.MethodGet && r.Method != http.MethodHead {
			next.ServeHTTP(w, r.WithContext(ctx))
			return
		}
		sum := sha256.Sum256([]byte(current.Digest() + version.String()))
		validated := &validatingWriter{ResponseWriter: w, request: r, tag: fmt.Sprintf(`"%x"`, sum[:12]), modified: current.Since}
		next.ServeHTTP(validated, r.WithContext(ctx))
		validated.WriteHeader(http.StatusOK)
	})
}

// A validatingWriter turns a successful reply that the client has already into a 304.
// Deciding only then keeps a miss a 404, whatever the request's conditions.
type validatingWriter struct {
	http.ResponseWriter
	request  *http.Request
	tag      string
	modified time.Time
	status   int
}

func (w *validatingWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *validatingWriter) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	if w.status = status; status == http.StatusOK {
		w.Header().Set("ETag", "W/"+w.tag)
		w.Header().Set("Last-Modified", w.modified.UTC().Format(http.TimeFormat))
		w.Header().Set("Cache-Control", "no-cache")
		if w.status = w.check(); w.status != http.StatusOK {
			w.Header().Del("Content-Length")
		}
	}
	w.ResponseWriter.WriteHeader(w.status)
}

// check follows the order of RFC 9110, section 13.2.2.
func (w *validatingWriter) check() int {
	header := w.request.Header
	if limit, err := http.ParseTime(header.Get("If-Unmodified-Since")); err == nil && w.modified.After(limit) {
		return http.StatusPreconditionFailed
	}
	if tags := header.Get("If-None-Match"); tags != "" {
		if tags == "*" || strings.Contains(tags, w.tag) {
			return http.StatusNotModified
		}
	} else if since, err := http.ParseTime(header.Get("If-Modified-Since")); err == nil && !w.modified.After(since) {
		return http.StatusNotModified
	}
	return http.StatusOK
}

func (w *validatingWriter) Write(data []byte) (int, error) {
	if w.WriteHeader(http.StatusOK); w.status == http.StatusNotModified || w.status == http.StatusPreconditionFailed {
		return 0, http.ErrBodyNotAllowed
	}
	return w.ResponseWriter.Write(data)
}
