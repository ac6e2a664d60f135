package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

// IsMissing reports whether the registry said that it has no such image.
func IsMissing(err error) bool { return statusCode(err) == http.StatusNotFound }

// IsRefused reports whether the registry wants other credentials.
func IsRefused(err error) bool {
	status := statusCode(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

// statusCode returns the HTTP status of a registry's refusal, and zero for any other error.
func statusCode(err error) int {
	if reply, ok := errors.AsType[*transport.Error](err); ok {
		return reply.StatusCode
	}
	return 0
}

// Explain adds the reference and the likely remedy to an error from a registry.
func Explain(reference string, err error) error {
	if err == nil {
		return nil
	}
	advice := adviceFor(err)
	if advice == "" {
		return fmt.Errorf("%s: %w", reference, err)
	}
	return fmt.Errorf("%s: %s (%w)", reference, advice, err)
}

func adviceFor(err error) string {
	status := statusCode(err)
	switch {
	case IsRefused(err):
		return fmt.Sprintf("the registry refused the credentials (%d); "+
			"log in with docker or podman, or correct the pull Secret", status)
	case status == http.StatusNotFound:
		return "the registry has no such image"
	case status == http.StatusTooManyRequests:
		return "the registry limits the rate of requests (429); log in, or try later"
	case isProxyFault(err):
		return "the proxy failed; check HTTPS_PROXY and NO_PROXY"
	case errors.Is(err, os.ErrDeadlineExceeded):
		return "the registry does not answer; check the way to it, and try again"
	case strings.Contains(err.Error(), "x509: "):
		return "the registry's certificate is not trusted; " +
			"pass its authority with --ca-file, or to the controller with --ca-configmap"
	case speaksPlainHTTP(err):
		return "the registry speaks plain HTTP; allow that with --use-http"
	default:
		return ""
	}
}

func speaksPlainHTTP(err error) bool {
	_, isNotTLS := errors.AsType[tls.RecordHeaderError](err)
	return isNotTLS || strings.Contains(err.Error(), "HTTP response to HTTPS client")
}

// isProxyFault reports whether the proxy is unreachable, or asks for a password.
func isProxyFault(err error) bool {
	const dialProxy = "proxyconnect"
	if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == dialProxy {
		return true
	}
	// Some errors of the library keep only the text of their cause.
	if strings.Contains(err.Error(), dialProxy) {
		return true
	}

	request, ok := errors.AsType[*url.Error](err)
	return ok && request.Err.Error() == http.StatusText(http.StatusProxyAuthRequired)
}
