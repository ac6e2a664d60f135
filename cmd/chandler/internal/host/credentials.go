package host

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
)

// A reloaded value is read again when its files change. A change that is
// unreadable, as when only one of two files has been replaced, leaves the last value.
type reloaded[T any] struct {
	paths []string
	read  func() (T, error)
	log   *slog.Logger

	mutex sync.Mutex
	stamp string
	value T
}

func newReloaded[T any](log *slog.Logger, read func() (T, error), paths ...string) (r *reloaded[T], err error) {
	r = &reloaded[T]{paths: paths, read: read, log: log}
	r.stamp = r.currentStamp()
	r.value, err = read()
	return r, err
}

func (r *reloaded[T]) currentStamp() (stamp string) {
	for _, path := range r.paths {
		if info, err := os.Stat(path); err == nil {
			stamp += fmt.Sprintln(info.ModTime().UnixNano(), info.Size())
		}
	}
	return stamp
}

func (r *reloaded[T]) get() T {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if stamp := r.currentStamp(); stamp != r.stamp {
		r.stamp = stamp
		if value, err := r.read(); err == nil {
			r.value = value
		} else {
			r.log.Warn("keeping the last good credentials", "error", err)
		}
	}
	return r.value
}

func (h *Host) loadCredentials() (err error) {
	if h.TokenFile != "" {
		if h.token, err = newReloaded(h.Log, h.readToken, h.TokenFile); err != nil {
			return err
		}
	}
	if h.CertFile == "" {
		return nil
	}
	config, err := newReloaded(h.Log, h.readTLS, h.CertFile, h.KeyFile, h.ClientCAFile)
	h.tls = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return config.get(), nil }}
	return err
}

func (h *Host) readToken() ([]byte, error) {
	token, err := os.ReadFile(h.TokenFile)
	if token = bytes.TrimSpace(token); err == nil && len(token) == 0 {
		err = errors.New(h.TokenFile + " holds no token")
	}
	return token, err
}

func (h *Host) readTLS() (*tls.Config, error) {
	certificate, err := tls.LoadX509KeyPair(h.CertFile, h.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("%s and %s are not a certificate and its key: %w", h.CertFile, h.KeyFile, err)
	}
	config := &tls.Config{Certificates: []tls.Certificate{certificate}, NextProtos: []string{"h2", "http/1.1"}, MinVersion: tls.VersionTLS12}
	if h.ClientCAFile == "" {
		return config, nil
	}
	authorities, err := os.ReadFile(h.ClientCAFile)
	config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, x509.NewCertPool()
	if err == nil && !config.ClientCAs.AppendCertsFromPEM(authorities) {
		err = errors.New(h.ClientCAFile + " holds no certificate in PEM")
	}
	return config, err
}

// isToken compares hashes, so that the time taken tells nothing, not even the length.
func (h *Host) isToken(given string) bool {
	want, got := sha256.Sum256(h.token.get()), sha256.Sum256([]byte(given))
	return subtle.ConstantTimeCompare(want[:], got[:]) == 1
}

func (h *Host) isBearer(authorization string) bool {
	scheme, token, _ := strings.Cut(authorization, " ")
	return strings.EqualFold(scheme, "Bearer") && h.isToken(token)
}
