package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/relay"
)

// An Install asks for one package, with no file to write.
type Install struct {
	Namespace string
	// Either Package names one in the cluster's catalogs, or Source holds just one.
	Package string
	Source  *catalogclient.Client
	// Version and Channel are as in a Subscription. If one is empty, an existing Subscription keeps its own.
	Version, Channel string
	// Values is a file of a chart's values. If it is nil, an existing Subscription keeps its own.
	Values []byte
}

// PlanInstall returns the Subscription for an install, and what [Cluster.Apply] would do with it.
// It is a ClusterExtension if one installs the package already, or only a ClusterCatalog has that.
func (c *Cluster) PlanInstall(ctx context.Context, wanted Install) (*Declared, Preview, error) {
	if err := c.checkHasChandler(); err != nil {
		return nil, Preview{}, err
	}
	var local *catalog.Package
	if wanted.Source != nil {
		var err error
		local, err = onlyPackage(ctx, wanted.Source)
		if err != nil {
			return nil, Preview{}, err
		}
		wanted.Package = local.Name
	}
	existing, err := c.requesterToEdit(ctx, wanted)
	if err != nil {
		return nil, Preview{}, err
	}

	sub := *existing.Subscription
	before := sub.Spec
	declared := &Declared{}
	switch {
	case local != nil && existing.extension != nil:
		err = fmt.Errorf("%s installs it, and follows only ClusterCatalogs; add the bundle to one of those", existing)
	case local != nil:
		err = c.useLocal(ctx, &sub, local, declared)
	case sub.Spec.Source == "" && existing.extension == nil:
		err = c.chooseCatalog(ctx, &sub)
	}
	if err != nil {
		return nil, Preview{}, err
	}
	sub.Spec.Version = cmp.Or(wanted.Version, sub.Spec.Version)
	sub.Spec.Channel = cmp.Or(wanted.Channel, sub.Spec.Channel)
	if wanted.Values != nil {
		if err := setValues(&sub.Spec, wanted.Values); err != nil {
			return nil, Preview{}, err
		}
	}
	edited := existing.withSpec(sub.Spec)
	if before.Source == "" && existing.extension == nil {
		edited = newRequester(sub)
	}
	if err := checkCanChange(existing, edited, local); err != nil {
		return nil, Preview{}, err
	}

	if err := c.declare(ctx, declared, edited); err != nil {
		return nil, Preview{}, err
	}
	written := declared.objects[len(declared.objects)-1]
	spellOutCleared(written, before, sub.Spec)
	if err := c.omitOthersFields(ctx, written, existing); err != nil {
		return nil, Preview{}, err
	}
	preview, err := c.Plan(ctx, declared)
	if err == nil && len(preview.Plans) > 0 && before.Source != "" && before.Source != sub.Spec.Source {
		const format = "it leaves the catalog %s, with its channel and its version, and follows only %s from now on"
		last := &preview.Plans[len(preview.Plans)-1]
		last.Notes = append(last.Notes, fmt.Sprintf(format, before.Source, sub.Spec.Source))
	}
	return declared, preview, err
}

// checkCanChange fails if a pause or a rollback would keep an install from what was asked for. local may be nil.
func checkCanChange(existing, edited requester, local *catalog.Package) error {
	if existing.Spec.Paused {
		return fmt.Errorf("%s is paused; unset spec.paused first", existing)
	}

	status := existing.Status
	specHash := edited.request().SpecHash
	isAvoided := local == nil || slices.Contains(status.Rollbacks.Avoid, local.Head().Name)
	hasFailed := isAvoided && status.Rollbacks.AvoidedFor == specHash
	isHeld := hasFailed || status.Rollbacks.HeldFor == specHash
	hasOtherBundle := local != nil && local.Head().Name != status.InstalledCSV
	hasOtherVersion := edited.Spec.Version != "" && !isWithinPin(edited.Spec.Version, status.Versions.Installed)
	if isHeld && (hasOtherBundle || hasOtherVersion) {
		const format = "%s was rolled back to %s, and stays there until its spec changes; " +
			"give it another --version, or go forward again with chandler rollback"
		return fmt.Errorf(format, existing, status.Versions.Installed)
	}
	return nil
}

func setValues(spec *v1alpha1.SubscriptionSpec, file []byte) error {
	values, err := chart.ReadValues(file)
	if err != nil {
		return fmt.Errorf("the values are no YAML mapping: %w", err)
	}
	settings := ptr.Deref(spec.Chart, v1alpha1.Chart{})
	settings.Values = &runtime.RawExtension{Raw: values}
	spec.Chart = &settings
	return nil
}

func onlyPackage(ctx context.Context, source *catalogclient.Client) (*catalog.Package, error) {
	whole, err := source.Catalog(ctx)
	if err != nil {
		return nil, err
	}
	if len(whole.Packages) != 1 {
		const format = "the source has %d packages; name one bundle, or use chandler apply --catalog NAME=SOURCE"
		return nil, fmt.Errorf(format, len(whole.Packages))
	}
	return whole.Packages[0], nil
}

// requesterToEdit returns the one that a namespace has for the package, or a new Subscription.
func (c *Cluster) requesterToEdit(ctx context.Context, wanted Install) (requester, error) {
	all, err := c.listRequesters(ctx, wanted.Namespace)
	if err != nil {
		return requester{}, err
	}
	sub := newSubscription(wanted.Namespace, wanted.Package)
	sub.Spec.Package = wanted.Package
	if existing := requestersFor(all, olmv0.OwnerOf(&sub)); len(existing) > 0 {
		return existing[0], nil
	}
	if i := slices.IndexFunc(all, func(other requester) bool { return other.Name == sub.Name }); i >= 0 {
		const format = "the %s is for another package; write one with another name, and use chandler apply"
		return requester{}, fmt.Errorf(format, all[i])
	}
	return requester{Subscription: &sub}, nil
}

// chooseCatalog gives a Subscription the catalog of highest priority that has its package.
func (c *Cluster) chooseCatalog(ctx context.Context, sub *v1alpha1.Subscription) error {
	missing, err := c.lacksNamespace(ctx, sub.Namespace)
	if err != nil {
		return err
	}
	from := sub.Namespace
	if missing {
		from = kube.Namespace
	}
	catalogs, err := c.Catalogs(ctx, from)
	if err != nil {
		return err
	}

	var others []string
	for _, candidate := range catalogs {
		snapshot, err := candidate.Client.Snapshot(ctx)
		if err != nil {
			// To pass over it could give a package of the same name from somebody else.
			return fmt.Errorf("%w; to use another catalog, write a Subscription, and use chandler apply", err)
		}
		if snapshot.Catalog.Package(sub.Spec.Package) != nil {
			sub.Spec.Source = candidate.Name.Name
			sub.Spec.SourceNamespace = candidate.Name.Namespace
			return nil
		}
		others = append(others, snapshot.Catalog.PackageNames()...)
	}
	if len(catalogs) == 0 {
		return errors.New("the cluster has no catalog; add a CatalogSource, or name a bundle's directory, as ./bundle")
	}
	hint := cmp.Or(spelling.Hint(sub.Spec.Package, others), "; chandler search lists them")
	return fmt.Errorf("none of the cluster's catalogs has the package %q%s", sub.Spec.Package, hint)
}

// useLocal points a Subscription at a catalog of its own, which is stored as it is applied.
func (c *Cluster) useLocal(ctx context.Context, sub *v1alpha1.Subscription, p *catalog.Package, d *Declared) error {
	name := "local-" + strings.ToLower(p.Name)
	if err := c.checkNotRewritten(ctx, sub, name, p); err != nil {
		return err
	}
	if err := leadFromInstalled(p, sub.Status); err != nil {
		return err
	}
	// These were about the versions of another source.
	sub.Spec.Channel = ""
	sub.Spec.StartingCSV = ""
	sub.Spec.Version = ""
	sub.Spec.Source = name
	sub.Spec.SourceNamespace = sub.Namespace

	server, err := relay.Dial(name, relay.Serve(relay.InMemory(catalog.New([]*catalog.Package{p}))))
	if err != nil {
		return err
	}
	d.local = map[string]*catalogclient.Client{name: server}
	return nil
}

// checkNotRewritten fails if the version that runs has been given other content, which would not be installed.
func (c *Cluster) checkNotRewritten(
	ctx context.Context, sub *v1alpha1.Subscription, catalogName string, p *catalog.Package,
) error {
	var source v1alpha1.CatalogSource
	err := c.cluster.Get(ctx, kube.NewRef(catalogSourceKind, sub.Namespace, catalogName).Key(), &source)
	if kube.IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	if !catalogsource.IsStored(source.Spec) {
		return fmt.Errorf("the CatalogSource %s is in the way; rename or delete it", olmv0.NameOf(&source))
	}

	given := p.Head()
	if given.Name != sub.Status.InstalledCSV || given.Image != "" {
		return nil
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return err
	}
	r := planner.Store.Latest(olmv0.OwnerOf(sub))
	if r == nil || r.Inherited {
		return nil
	}
	running, err := planner.Store.Bundle(ctx, r)
	if err != nil {
		return err
	}
	isSame := func(a, b catalog.Manifest) bool { return a.Sum == b.Sum }
	if !slices.EqualFunc(chart.WithoutOutput(running).Manifests, given.Manifests, isSame) {
		return fmt.Errorf("%s is installed with other content; give this bundle a higher version and a new name, "+
			"or uninstall that first", given.Name)
	}
	return nil
}

// leadFromInstalled gives a package's head an edge from what runs, unless the package has a way there.
func leadFromInstalled(p *catalog.Package, status v1alpha1.SubscriptionStatus) error {
	head := p.Head()
	version, err := semver.Parse(status.Versions.Installed)
	if err != nil || head.Name == status.InstalledCSV {
		return nil
	}
	if head.Version.LT(version) {
		return fmt.Errorf("%s is installed, and nothing is downgraded; use chandler rollback, or uninstall it first",
			status.InstalledCSV)
	}
	for _, channel := range p.Channels {
		leads := func(entry catalog.Entry) bool { return entry.Supersedes(status.InstalledCSV, version) }
		i := slices.IndexFunc(channel.Entries, func(entry catalog.Entry) bool { return entry.Name == head.Name })
		if i >= 0 && !slices.ContainsFunc(channel.Entries, leads) {
			channel.Entries[i].Skips = append(channel.Entries[i].Skips, status.InstalledCSV)
		}
	}
	return nil
}

// declare adds a Subscription to some files, after its namespace if the cluster lacks that.
func (c *Cluster) declare(ctx context.Context, declared *Declared, sub requester) error {
	missing, err := c.lacksNamespace(ctx, sub.Namespace)
	if err != nil {
		return err
	}
	if missing {
		declared.objects = append(declared.objects, kube.NewRef(namespaceKind, "", sub.Namespace).Object())
	}
	text, err := yamlout.Marshal(sub.object())
	if err != nil {
		return err
	}
	return declared.Read(sub.Name, text, sub.Namespace).Err()
}

// lacksNamespace says no for a tenant, who may neither read nor create one.
func (c *Cluster) lacksNamespace(ctx context.Context, name string) (bool, error) {
	if c.isTenant {
		return false, nil
	}
	namespace, err := kube.GetMetadata(ctx, c.cluster, kube.NewRef(namespaceKind, "", name))
	return namespace == nil && err == nil, err
}
