package install

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// An Owner is a package in a namespace. It names one install, and every object that Chandler applies has one.
type Owner struct {
	Namespace string `json:"namespace"`
	Package   string `json:"package"`
}

func (o Owner) String() string { return o.Namespace + "/" + o.Package }

// FieldManager returns who applies one of the owner's objects. Those in no namespace can pass
// between owners, so they all have the same.
func (o Owner) FieldManager(ref kube.Ref) string {
	if ref.Namespace == "" {
		return "chandler"
	}
	return o.OwnFieldManager()
}

// OwnFieldManager is the one that no other owner has. The first release used it for every kind but CRDs.
func (o Owner) OwnFieldManager() string {
	return "chandler-" + kube.Name(o.Package, o.Namespace)
}

// Labels selects the objects that have the owner's labels.
func (o Owner) Labels() client.MatchingLabels {
	return client.MatchingLabels{kube.NamespaceLabel: o.Namespace, kube.PackageLabel: o.Package}
}

// ComponentLabel returns the key of the label that OLM would give the owner's objects, cut to length as OLM does.
func (o Owner) ComponentLabel() string {
	const maxName = 63
	name := o.Package + "." + o.Namespace
	name = name[:min(len(name), maxName)]
	return kube.ComponentLabelPrefix + strings.TrimRight(name, "._-")
}

// LabelledOwner returns the owner that an object's labels name. It is zero if they name none.
func LabelledOwner(o metav1.Object) Owner {
	return Owner{Namespace: o.GetLabels()[kube.NamespaceLabel], Package: o.GetLabels()[kube.PackageLabel]}
}

// A Request asks for a package to be installed and kept up to date.
type Request struct {
	Owner Owner
	// Object is where the request was made, and Generation the version of its spec.
	Object     corev1.ObjectReference
	Generation int64
	Created    time.Time
	// SpecHash changes with anything in the spec that could ask for another revision.
	SpecHash string
	// GeneratedBy names the request that first needed this one, if Chandler made it for a dependency.
	GeneratedBy string

	Catalog resolver.Name
	// Channel, Version and StartingBundle are as in [resolver.Subscription].
	Channel        string
	Version        string
	StartingBundle string
	Config         *Config
	Patches        []Patch
	Ignore         []Ignore
	Upgrade        UpgradePolicy
	Chart          *Chart
	Probe          *Probe

	Extension

	// Manual asks for approval of each change of bundle.
	Manual bool
	// Paused stops all change and repair.
	Paused bool
	// Adopt takes over matching objects that already exist.
	Adopt bool
	// RollBackOnFailure undoes an upgrade that does not become healthy.
	RollBackOnFailure bool
	// UninstallOnDelete removes the install when the request is deleted.
	UninstallOnDelete bool

	// Expected is, for a request that was restored from a backup, the revision that it had then.
	Expected int64
	// Reported is what the object's status said when the request was read.
	Reported Reported
}

// Extension is what only a request for the whole cluster says. It is zero for any other.
type Extension struct {
	// Selector picks among the catalogs that have labels, in place of the request's Catalog.
	Selector labels.Selector
	// Channels, SelfCertified and WatchNamespace are as in [resolver.Extension].
	Channels       []string
	SelfCertified  bool
	WatchNamespace string
	// ServiceAccount is who applies the objects, unless the namespace has an account.
	ServiceAccount string
	// StrictCRDs blocks a change of schema that could break a client, even if every stored object fits.
	StrictCRDs bool
	// Deadline is how long a revision has to become ready. Zero leaves that to the controller.
	Deadline time.Duration
	// Fault says why the request cannot be read in full. Nothing changes while it has one.
	Fault string
}

// IsExtension reports whether the request's object belongs to no namespace.
func (r *Request) IsExtension() bool { return r.Selector != nil }

// Selects reports whether a request may take its bundle from a catalog.
func (r *Request) Selects(c Catalog) bool {
	if r.IsExtension() {
		return c.Labels != nil && r.Selector.Matches(c.Labels)
	}
	return c.Name == r.Catalog
}

// CompareRequests orders those for one install. The first is served, so an extension takes an install over.
func CompareRequests(a, b *Request) int {
	return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Object.Name, b.Object.Name))
}

// ScopeIn returns the rules for a request in a namespace that has the given ones. A nil request adds nothing.
func (r *Request) ScopeIn(scope Scope) Scope {
	if r == nil {
		return scope
	}
	scope.Fault = cmp.Or(r.Fault, scope.Fault)
	if scope.ServiceAccount == "" && r.ServiceAccount != "" {
		scope.ServiceAccount = r.ServiceAccount
		scope.OwnAccount = true
	}
	if r.WatchNamespace != "" {
		scope.Targets = []string{r.WatchNamespace}
	}
	return scope
}

// Name identifies the request to the resolver.
func (r *Request) Name() resolver.Name {
	if r.IsExtension() {
		return resolver.Name{Name: r.Object.Name}
	}
	return resolver.Name{Namespace: r.Owner.Namespace, Name: r.Object.Name}
}

// NeedsApproval reports whether a change waits for a person. An exact version counts as approval of the path to it.
func (r *Request) NeedsApproval() bool {
	_, isExact := r.ExactVersion()
	return r.Manual && !isExact
}

// ExactVersion returns the version that the request is pinned to, if that is no range.
func (r *Request) ExactVersion() (semver.Version, bool) {
	version, err := semver.Parse(strings.TrimLeft(r.Version, "=v "))
	return version, err == nil
}

// ForResolver returns the request as the resolver takes it. An extension selects among the catalogs.
func (r *Request) ForResolver(catalogs ...Catalog) resolver.Subscription {
	subscription := resolver.Subscription{
		Name:        r.Name(),
		Catalog:     r.Catalog,
		Package:     r.Owner.Package,
		Channel:     r.Channel,
		Version:     r.Version,
		StartingCSV: r.StartingBundle,
	}
	if r.IsExtension() {
		subscription.Extension = r.extensionFor(catalogs)
	}
	if r.Config != nil {
		subscription.RuntimeClass = r.Config.RuntimeClassName
		subscription.Scheduler = r.Config.SchedulerName
	}
	if r.Paused {
		subscription.Hold = "it is paused"
	}
	return subscription
}

func (r *Request) extensionFor(catalogs []Catalog) *resolver.Extension {
	extension := &resolver.Extension{
		Namespace:      r.Owner.Namespace,
		Channels:       r.Channels,
		SelfCertified:  r.SelfCertified,
		WatchNamespace: r.WatchNamespace,
	}
	for _, c := range catalogs {
		if r.Selects(c) {
			extension.Catalogs = append(extension.Catalogs, c.Name.Name)
		}
	}
	return extension
}

// A Scope is what holds for every install in one namespace. The zero value sets no rule.
type Scope struct {
	// Group names the object that sets the rules. Without one, an operator watches
	// all namespaces if it can, and else its own.
	Group string
	// ServiceAccount is who applies and removes objects. Empty means the controller.
	ServiceAccount string
	// OwnAccount is set if that is one request's, and so does not make the namespace a tenant.
	OwnAccount bool
	// Targets are the namespaces that operators watch. None means all.
	Targets []string
	// LocalCatalogsOnly hides the catalogs of the controller's namespace.
	LocalCatalogsOnly bool
	// Fault says why nothing can change in the namespace, if that is so.
	Fault string
	// NotUpgradeable holds, by the name of a running bundle, what its operator says against being upgraded.
	NotUpgradeable map[string]string
}

// SetsTargets reports whether the scope says what an operator watches, and does not leave that to its bundle.
func (s Scope) SetsTargets() bool { return s.Group != "" || len(s.Targets) > 0 }

// ForResolver returns the scope of a namespace that has a group, as the resolver takes it.
func (s Scope) ForResolver(namespace string) resolver.Namespace {
	return resolver.Namespace{
		Name:              namespace,
		InstallModes:      RequiredModes(namespace, s.Targets),
		Targets:           s.Targets,
		LocalCatalogsOnly: s.LocalCatalogsOnly,
	}
}

// RequiredModes returns the install modes that a bundle in a namespace must support to watch these targets.
func RequiredModes(namespace string, targets []string) []catalog.InstallMode {
	watchesOwn := slices.Contains(targets, namespace)
	switch {
	case len(targets) == 0:
		return []catalog.InstallMode{catalog.AllNamespaces}
	case len(targets) == 1 && watchesOwn:
		return []catalog.InstallMode{catalog.OwnNamespace}
	case len(targets) == 1:
		return []catalog.InstallMode{catalog.SingleNamespace}
	case watchesOwn:
		return []catalog.InstallMode{catalog.MultiNamespace, catalog.OwnNamespace}
	default:
		return []catalog.InstallMode{catalog.MultiNamespace}
	}
}

// Supports reports whether a bundle has an install mode. One that names none has them all.
func Supports(b *catalog.Bundle, mode catalog.InstallMode) bool {
	modes := b.Light().Needs.InstallModes
	return len(modes) == 0 || slices.Contains(modes, mode)
}
