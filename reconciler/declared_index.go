package reconciler

import (
	"cmp"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A declaredIndex finds the requesters of some files without a look at each. Of several, it has the first.
type declaredIndex struct {
	byName  map[resolver.Name]requester
	byOwner map[install.Owner]requester
	// byCSV goes by the ClusterServiceVersion that a requester's status names.
	byCSV map[resolver.Name]requester
	// sourceNamespaces says, for each catalog, where the last Subscription to name it looks for it.
	sourceNamespaces map[string]string
	// probed holds the namespaces in which a requester has a probe.
	probed map[string]bool
}

func (d *Declared) index() declaredIndex {
	index := declaredIndex{
		byName:           map[resolver.Name]requester{},
		byOwner:          map[install.Owner]requester{},
		byCSV:            map[resolver.Name]requester{},
		sourceNamespaces: map[string]string{},
		probed:           map[string]bool{},
	}
	for _, r := range slices.Backward(d.requesters()) {
		index.byName[r.name()] = r
		index.byOwner[r.owner()] = r
		index.byCSV[resolver.Name{Namespace: r.Namespace, Name: r.Status.InstalledCSV}] = r
		if r.Spec.Probe != nil {
			index.probed[r.Namespace] = true
		}
	}
	for _, sub := range d.Subscriptions {
		index.sourceNamespaces[sub.Spec.Source] = sub.Spec.SourceNamespace
	}
	return index
}

// has reports whether the files hold the Subscription or the ClusterExtension of that name.
func (index declaredIndex) has(name resolver.Name) bool {
	_, found := index.byName[name]
	return found
}

// packageOf goes by a ClusterServiceVersion's Subscription, or else by its name.
func (index declaredIndex) packageOf(csv *olm.ClusterServiceVersion) string {
	if sub, found := index.byCSV[resolver.Name{Namespace: csv.Namespace, Name: csv.Name}]; found {
		return sub.Spec.Package
	}
	name, _, _ := strings.Cut(csv.Name, ".")
	return name
}

// requesterFor returns the one that a choice is for, as the files have it or, for a dependency, would.
func (index declaredIndex) requesterFor(choice resolver.Choice) requester {
	if declared, found := index.byName[choice.Subscription]; found {
		return declared
	}
	sub := newSubscription(choice.Namespace(), choice.Subscription.Name)
	sub.Spec = v1alpha1.SubscriptionSpec{Package: choice.Bundle.Package, Source: choice.Catalog.Name}
	if choice.IsExtension() {
		return newRequester(sub)
	}
	sub.Spec.SourceNamespace = cmp.Or(choice.Catalog.Namespace, kube.Namespace)
	if namespace, named := index.sourceNamespaces[sub.Spec.Source]; named && choice.Generated {
		sub.Spec.SourceNamespace = namespace
	}
	return requester{Subscription: &sub}
}
