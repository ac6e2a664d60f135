package reconciler

import (
	"log/slog"
	"time"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// The defaults of [Options].
const (
	DefaultHealthTimeout = 5 * time.Minute
	DefaultCALifetime    = 3 * 365 * 24 * time.Hour
	DefaultClusterDomain = "cluster.local"
)

// Options configures the controller. The zero value is ready to use.
type Options struct {
	Registry
	// Mirrors, each as "FROM=TO", stand in for registries. FROM may be "*".
	Mirrors []string
	// CAConfigMap holds more certificate authorities for registries, and PullSecret
	// credentials for them. Both are in the namespace olm.
	CAConfigMap, PullSecret string
	// Dial is passed to [client.Dial] for every CatalogSource. Whoever can write one is sent any token in it.
	Dial []client.Option
	// Proxy holds the variables to pass on to operators, such as HTTPS_PROXY.
	Proxy map[string]string
	// AllowedKinds, each as "Kind.group", may be in a bundle besides the usual ones.
	AllowedKinds []string
	// Schedulers names those that run by other means and hold no lease of their name.
	Schedulers []string
	// RequireOperatorGroup lets nothing be installed or changed in a
	// namespace that has no OperatorGroup, other than olm and operators.
	RequireOperatorGroup bool
	// HealthTimeout is how long a new revision has to become ready, once it is applied.
	HealthTimeout time.Duration
	// CatalogsAddress is where the content of ClusterCatalogs is served, by default on a free port of
	// the loopback interface. CatalogsURL is how clients reach that, and begins each status.urls.base.
	CatalogsAddress, CatalogsURL string

	// ServiceCAOnly runs nothing but the service CA, which may then run beside OLM.
	ServiceCAOnly bool
	ClusterDomain string
	// CALifetime is that of each generation of the CA. Certificates last a third as long.
	CALifetime time.Duration

	// LeaderElection, MetricsAddress and HealthAddress are for the manager that [Run] makes.
	// An address that is empty is not served.
	LeaderElection                bool
	MetricsAddress, HealthAddress string
	// Log is by default [slog.Default] for [Run], and the manager's for [SetupWithManager].
	Log *slog.Logger

	// now is the clock for windows and the ages of versions. Only tests set it.
	now func() time.Time
}

// Registry says how to reach image registries.
type Registry struct {
	// PlainHTTP allows registries that do not speak HTTPS.
	PlainHTTP bool
	// CA holds further certificate authorities, in PEM.
	CA []byte
	// PublicKey, in PEM, must have signed each catalog and bundle image, with cosign.
	PublicKey []byte
	// SkipTLSVerify accepts any certificate.
	SkipTLSVerify bool
}

func (r Registry) client() (*registry.Client, error) {
	return registry.New(registry.Options{
		PlainHTTP:     r.PlainHTTP,
		SkipTLSVerify: r.SkipTLSVerify,
		CA:            r.CA,
		PublicKey:     r.PublicKey,
	})
}
