package serviceca

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The schedule, in parts of an authority's lifetime. A successor is made halfway
// through, and is only trusted at first; it signs once it has had time to reach
// everyone. A certificate is renewed with a third of its life left, and ends before its signer does.
const (
	successorAfter = 2
	spreadFor      = 20
	leafLifetime   = 3
	renewWithLeft  = 3
)

// clockSkew backdates certificates.
const clockSkew = 5 * time.Minute

// An authority is the generations of the CA that have not expired, oldest first.
type authority []generation

type generation struct {
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func born(c *x509.Certificate) time.Time         { return c.NotBefore.Add(clockSkew) }
func lifetime(c *x509.Certificate) time.Duration { return c.NotAfter.Sub(born(c)) }

func blocks(data []byte) (all [][]byte) {
	for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
		all = append(all, block.Bytes)
	}
	return all
}

// parseAuthority never quotes what it cannot read, since that may be a key.
func parseAuthority(secret *corev1.Secret) (authority, error) {
	certificates, keys := blocks(secret.Data[corev1.TLSCertKey]), blocks(secret.Data[corev1.TLSPrivateKeyKey])
	var a authority
	for i := range min(len(certificates), len(keys)) {
		certificate, errCertificate := x509.ParseCertificate(certificates[i])
		key, errKey := x509.ParseECPrivateKey(keys[i])
		if errCertificate == nil && errKey == nil {
			a = append(a, generation{certificate, key})
		}
	}
	if len(a) == 0 || len(a) != len(certificates) {
		return nil, fmt.Errorf("the service CA in Secret %s/%s is unreadable; delete it to have a new one made", secret.Namespace, secret.Name)
	}
	return a, nil
}

func sign(template *x509.Certificate, signer *generation, now time.Time, life time.Duration) (generation, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return generation{}, err
	}
	template.NotBefore, template.NotAfter, template.BasicConstraintsValid = now.Add(-clockSkew), now.Add(life), true
	if signer == nil {
		signer = &generation{template, key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, signer.certificate, &key.PublicKey, signer.key)
	if err != nil {
		return generation{}, err
	}
	certificate, err := x509.ParseCertificate(der)
	return generation{certificate, key}, err
}

// advance drops what has expired, and adds a successor if one is due.
func (a authority) advance(now time.Time, life time.Duration) (authority, error) {
	a = slices.DeleteFunc(slices.Clone(a), func(g generation) bool { return !now.Before(g.certificate.NotAfter) })
	if len(a) > 0 && now.Before(a.successorDue()) {
		return a, nil
	}
	next, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: fmt.Sprintf("chandler-service-ca@%d", now.Unix())}, IsCA: true, MaxPathLenZero: true,
		KeyUsage: x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, nil, now, life)
	return append(a, next), err
}

func (a authority) successorDue() time.Time {
	newest := a[len(a)-1].certificate
	return born(newest).Add(lifetime(newest) / successorAfter)
}

func (a authority) nextChange() time.Time {
	return slices.MinFunc([]time.Time{a.successorDue(), a[0].certificate.NotAfter}, time.Time.Compare)
}

func (a authority) signer(now time.Time) *generation {
	for i, g := range slices.Backward(a) {
		if now.After(born(g.certificate).Add(lifetime(g.certificate) / spreadFor)) {
			return &a[i]
		}
	}
	return &a[0]
}

// encode returns the certificates, which are the bundle to trust, and the keys.
func (a authority) encode() (certificates, keys []byte) {
	for _, g := range a {
		// A key that was generated or parsed marshals.
		key, _ := x509.MarshalECPrivateKey(g.key)
		certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: g.certificate.Raw})...)
		keys = append(keys, pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})...)
	}
	return certificates, keys
}

func (a authority) issue(names []string, now time.Time) (generation, error) {
	signer := a.signer(now)
	return sign(&x509.Certificate{DNSNames: names, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}},
		signer, now, min(lifetime(signer.certificate)/leafLifetime, signer.certificate.NotAfter.Sub(now)))
}

// verify returns the certificate in a Secret, and fails if it is no good now.
func (a authority) verify(secret *corev1.Secret, names []string, now time.Time) (*x509.Certificate, error) {
	pair, err := tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
	if err != nil || !slices.Equal(pair.Leaf.DNSNames, names) {
		return nil, errors.New("it is not a certificate for the Service")
	}
	roots := x509.NewCertPool()
	for _, g := range a {
		roots.AddCert(g.certificate)
	}
	_, err = pair.Leaf.Verify(x509.VerifyOptions{Roots: roots, CurrentTime: now})
	return pair.Leaf, err
}

func renewalOf(leaf *x509.Certificate) time.Time {
	return leaf.NotAfter.Add(-lifetime(leaf) / renewWithLeft)
}
