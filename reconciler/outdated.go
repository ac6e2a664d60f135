package reconciler

import (
	"cmp"
	"context"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// An Outdated install has a newer version in its channel.
type Outdated struct {
	// Extension is set for a ClusterExtension. Namespace is then the one that it installs in.
	Extension bool   `json:"extension,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Package   string `json:"package"`
	Installed string `json:"installed"`
	// Allowed is as far as its spec, its dependents and the cluster let it go now. It may be the same as Installed.
	Allowed string `json:"allowed"`
	// Newest is the newest version in its channel. It may be the same as Allowed.
	Newest string `json:"newest"`
	// AllowedHeldBy says what keeps it from Allowed, and NewestHeldBy what keeps that from being Newest.
	AllowedHeldBy string `json:"allowedHeldBy,omitempty"`
	NewestHeldBy  string `json:"newestHeldBy,omitempty"`
}

// Outdated returns those of a namespace or, if that is empty, of the cluster. It reads only statuses.
func (c *Cluster) Outdated(ctx context.Context, namespace string) ([]Outdated, error) {
	subscriptions, err := c.selectRequesters(ctx, namespace, "")
	if err != nil {
		return nil, err
	}
	all := []Outdated{}
	for _, sub := range subscriptions {
		if versions := sub.Status.Versions; versions.Available != "" || versions.Allowed != "" {
			all = append(all, outdatedOf(sub))
		}
	}
	return all, nil
}

func outdatedOf(sub requester) Outdated {
	versions := sub.Status.Versions
	o := Outdated{
		Extension: sub.extension != nil,
		Namespace: sub.Namespace,
		Name:      sub.Name,
		Package:   sub.Spec.Package,
		Installed: versions.Installed,
		Allowed:   cmp.Or(versions.Allowed, versions.Installed),
		Newest:    cmp.Or(versions.Available, versions.Allowed),
	}

	c := conditions(sub.Status.Conditions)
	if o.Allowed != o.Installed {
		o.AllowedHeldBy = cmp.Or(
			c.raised(v1alpha1.InstallPlanPending),
			c.unready(),
			c.raised(v1alpha1.UpgradeScheduled),
		)
	}
	if o.Newest != o.Allowed {
		o.NewestHeldBy = cmp.Or(
			c.raised(v1alpha1.UpgradeHeld),
			c.unready(install.ResolutionFailed),
			c.raised(v1alpha1.ResolutionFailed),
			"no upgrade that is allowed leads there",
		)
	}
	return o
}
