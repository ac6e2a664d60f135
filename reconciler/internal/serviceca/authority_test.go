package serviceca

import (
	"crypto/x509"
	"testing"
	"time"
)

// Over ten years, a certificate is trusted by the bundle of a month before and of a
// month after, so neither has to reach its users at once.
func TestRotationOverlaps(t *testing.T) {
	const day, lag = 24 * time.Hour, 30
	var current authority
	var leaves []*x509.Certificate
	var bundles []*x509.CertPool
	start, signers := time.Now(), map[string]bool{}
	for today := range 3650 {
		now := start.Add(time.Duration(today) * day)
		var err error
		if current, err = current.advance(now, 3*365*day); err != nil || len(current) > 3 {
			t.Fatalf("day %d: %d generations: %v", today, len(current), err)
		}
		bundle := x509.NewCertPool()
		for _, g := range current {
			bundle.AddCert(g.certificate)
		}
		if bundles = append(bundles, bundle); today > 0 && now.Before(renewalOf(leaves[today-1])) {
			leaves = append(leaves, leaves[today-1])
		} else if issued, err := current.issue([]string{"a.b.svc"}, now); err == nil {
			leaves, signers[issued.certificate.Issuer.CommonName] = append(leaves, issued.certificate), true
		}
		for _, days := range [][2]int{{today, max(0, today-lag)}, {max(0, today-lag), today}} {
			if _, err := leaves[days[0]].Verify(x509.VerifyOptions{Roots: bundles[days[1]], CurrentTime: now}); err != nil {
				t.Fatalf("the certificate of day %d, with the bundle of day %d: %v", days[0], days[1], err)
			}
		}
	}
	if len(signers) < 6 {
		t.Errorf("only %d generations signed", len(signers))
	}
}
