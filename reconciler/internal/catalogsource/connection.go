package catalogsource

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The Secret of a connection is read again at these intervals, since other people's Secrets are not watched.
const (
	workingSecretRecheck = time.Minute
	failingSecretRecheck = 5 * time.Second
)

// The keys of that Secret, beside those of a Secret of the type kubernetes.io/tls.
const (
	caKey    = "ca.crt"
	tokenKey = "token"
)

// credentials are how to connect to a catalog server.
type credentials struct {
	options []catalogclient.Option
	// hash changes with any of them.
	hash string
}

// A connectionError says why the Secrets that a source is read with cannot be used.
type connectionError struct{ error }

// SecretOf returns the name of the Secret that a CatalogSource's address is dialled with, if it has one.
func SecretOf(spec v1alpha1.CatalogSourceSpec) string {
	if spec.Connection == nil || spec.Address == "" {
		return ""
	}
	return spec.Connection.SecretName
}

func readCredentials(ctx context.Context, c client.Reader, cs *v1alpha1.CatalogSource) (credentials, error) {
	key := client.ObjectKey{Namespace: cs.Namespace, Name: SecretOf(cs.Spec)}
	if key.Name == "" {
		return credentials{}, nil
	}
	var secret corev1.Secret
	if err := c.Get(ctx, key, &secret); err != nil {
		return credentials{}, connectionError{fmt.Errorf("spec.connection: cannot read the Secret %s: %w", key, err)}
	}
	options, err := dialOptions(&secret)
	if err != nil {
		return credentials{}, connectionError{fmt.Errorf("spec.connection: the Secret %s %w", key, err)}
	}
	return credentials{options: options, hash: kube.Hash(secret.Data)}, nil
}

// dialOptions's errors follow the name of the Secret.
func dialOptions(secret *corev1.Secret) ([]catalogclient.Option, error) {
	if secret.Type == corev1.SecretTypeServiceAccountToken {
		return nil, errors.New("holds a token for the API server, which no catalog is sent; name another")
	}
	var options []catalogclient.Option
	if token := bytes.TrimSpace(secret.Data[tokenKey]); len(token) > 0 {
		options = append(options, catalogclient.WithToken(string(token)))
	}

	_, hasCA := secret.Data[caKey]
	// Without TLS, a token would be sent in the clear.
	for _, key := range slices.Sorted(maps.Keys(secret.Data)) {
		if !hasCA && key != corev1.TLSCertKey && bytes.Contains(secret.Data[key], []byte("BEGIN CERTIFICATE")) {
			return nil, fmt.Errorf("has a certificate under the key %s, which is not read; name it %s", key, caKey)
		}
	}
	hasPair := len(secret.Data[corev1.TLSCertKey]) > 0 || len(secret.Data[corev1.TLSPrivateKeyKey]) > 0
	if !hasCA && !hasPair && options == nil {
		return nil, errors.New("has nothing to connect with; give it any of ca.crt, tls.crt, tls.key and token")
	}
	if !hasCA && !hasPair {
		return options, nil
	}

	config := &tls.Config{}
	// An empty ca.crt asks for TLS with the public authorities.
	if ca := bytes.TrimSpace(secret.Data[caKey]); len(ca) > 0 {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(ca) {
			return nil, errors.New("has no certificate in ca.crt; write it in PEM")
		}
	}
	if hasPair {
		pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		if err != nil {
			return nil, fmt.Errorf("needs a matching tls.crt and tls.key, both in PEM: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return append(options, catalogclient.WithTLS(config)), nil
}
