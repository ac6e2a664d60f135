package resolver

import (
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// A Request is everything that bears on what to install. The order of its
// lists has no effect on the result.
type Request struct {
	Subscriptions []Subscription
	Catalogs      []Catalog
	// ClusterCatalogs have no namespace. They serve each [Extension] and its dependencies, and nothing else.
	ClusterCatalogs []Catalog
	Installed       []Installed
	// Namespaces need list only those that have an OperatorGroup.
	Namespaces []Namespace
	// GlobalNamespace holds the catalogs that every namespace sees. Catalogs
	// with no namespace are seen everywhere too.
	GlobalNamespace string
	Cluster         Cluster
}

// A Name identifies a Subscription or a CatalogSource or, with no namespace, a ClusterExtension or a ClusterCatalog.
type Name struct {
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// String gives the name as "namespace/name".
func (n Name) String() string {
	if n.Namespace == "" {
		return n.Name
	}
	return n.Namespace + "/" + n.Name
}

func (n Name) compare(other Name) int {
	if n.Namespace != other.Namespace {
		return strings.Compare(n.Namespace, other.Namespace)
	}
	return strings.Compare(n.Name, other.Name)
}

// A Subscription asks for a package in its namespace.
type Subscription struct {
	Name    Name
	Catalog Name
	Package string
	// Channel may be empty, for every channel with the default one first.
	Channel string
	// Version is an exact version or a range, as [catalog.ParsePin] reads it.
	Version string
	// StartingCSV names the bundle to install if none is installed.
	StartingCSV string
	// RuntimeClass and Scheduler are what its configuration makes its pods need.
	RuntimeClass, Scheduler string
	// Hold keeps what is installed as it is, and says why, as in "it is paused".
	Hold string
	// Avoid lists bundles not to choose, such as an upgrade that was rolled back.
	Avoid []PassedOver
	// Extension is set for a ClusterExtension. Its Name then has no namespace, Catalog
	// and Channel are not read, and Version is a range as Masterminds/semver reads it.
	Extension *Extension
}

// An Extension is what a ClusterExtension says besides. Its bundle is chosen by the rules of OLM v1.
type Extension struct {
	// Namespace is where it installs.
	Namespace string
	// Catalogs names the ClusterCatalogs that it selects.
	Catalogs []string
	// Channels is empty for all.
	Channels []string
	// SelfCertified allows any version, even a lower one, whatever the catalog's edges.
	SelfCertified bool
	// WatchNamespace takes the place of the targets of its namespace's OperatorGroup.
	WatchNamespace string
}

// namespace returns where the Subscription installs.
func (s *Subscription) namespace() string {
	if s.Extension != nil {
		return s.Extension.Namespace
	}
	return s.Name.Namespace
}

// title gives its kind and its name, as in "Subscription shop/ledger".
func (s *Subscription) title() string { return titleOf(s.Name, s.Extension != nil) }

func titleOf(name Name, isExtension bool) string {
	if isExtension {
		return "ClusterExtension " + name.String()
	}
	return "Subscription " + name.String()
}

// A Catalog is one CatalogSource, or one ClusterCatalog.
type Catalog struct {
	Name     Name
	Priority int
	// Index is the content. If the catalog could not be read it is nil, and Err says why.
	Index *Index
	Err   error
}

// Installed is a bundle that is running. It belongs to the Subscription for
// its package in its namespace, if there is one, and otherwise stays as it is.
type Installed struct {
	Namespace string
	// Bundle needs a name, a package, a version and properties. It need not be in a catalog.
	Bundle *catalog.Bundle
	// AllNamespaces is set if it serves the whole cluster, so that it meets
	// requirements from every namespace.
	AllNamespaces bool
	// Scope says what it watches otherwise. Nil means its own namespace. It is a pointer so that == works on Installed.
	Scope *Scope
}

// A Scope is what an installed bundle watches. It can differ from what its namespace's OperatorGroup says now.
type Scope struct {
	// Targets are namespaces. None means its own.
	Targets []string
}

func (i Installed) targets() []string {
	if i.Scope == nil {
		return nil
	}
	return i.Scope.Targets
}

// A Namespace is what an OperatorGroup says of the operators beside it. With no
// group, an operator watches all namespaces if it can, and else its own.
type Namespace struct {
	Name string
	// InstallModes are those that a bundle must support for the group's targets.
	InstallModes []catalog.InstallMode
	// Targets are the namespaces that the group selects, unless that is all of them. None means its own.
	// Two installs of one package, or providers of one API, cannot share a target.
	Targets []string
	// LocalCatalogsOnly hides the catalogs of the global namespace.
	LocalCatalogsOnly bool

	// setBy is empty, unless something other than a group has set the targets.
	setBy string
}

// Cluster holds the facts that decide what can run. An empty field is unknown,
// and rules nothing out.
type Cluster struct {
	// Version is the API server's, as in "v1.34.3" or "v1.31.2-eks-7f9249a".
	Version string
	// Architectures are those of the nodes, as in "amd64".
	Architectures []string
	// APIs, RuntimeClasses and Schedulers are those that the cluster has by other
	// means than a package, and they meet requirements. Leave out CRDs that an
	// uninstalled package left behind, since nothing serves them.
	APIs           []catalog.GVK
	RuntimeClasses []string
	Schedulers     []string
	// APIsComplete is set if APIs has the built-in ones too. Only then are bundles' native APIs checked.
	APIsComplete bool
}
