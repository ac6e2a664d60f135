package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// maxImportTrials bounds how many versions are compared with the cluster in full.
const maxImportTrials = 12

// PlanImport works out which version of a package runs in a namespace. It returns the Subscription
// that adopts it, pinned to that version and with the config that it runs with, and what that would change.
// That is a ClusterExtension if the package is found in a ClusterCatalog.
func (c *Cluster) PlanImport(
	ctx context.Context, namespace, packageName, catalogName string,
) (*Declared, Preview, error) {
	sub := newSubscription(namespace, packageName)
	sub.Spec = v1alpha1.SubscriptionSpec{
		Package:         packageName,
		Source:          catalogName,
		SourceNamespace: kube.Namespace,
		Adopt:           true,
	}
	if err := c.checkNotInstalled(ctx, olmv0.OwnerOf(&sub)); err != nil {
		return nil, Preview{}, err
	}
	catalogs, err := c.readCatalogs(ctx, &Declared{Subscriptions: []v1alpha1.Subscription{sub}})
	if err != nil {
		return nil, Preview{}, err
	}
	source, p := findPackage(catalogs, catalogName, packageName)
	if p == nil {
		return nil, Preview{}, fmt.Errorf(
			"no catalog that could be read has the package %q; name one with --catalog NAME=SOURCE", packageName)
	}
	sub.Spec.Source = source.Name.Name
	sub.Spec.SourceNamespace = source.Name.Namespace
	if p.Head().Chart() != nil {
		return c.planChartImport(ctx, sub, catalogs, source)
	}
	candidates, err := c.likelyVersions(ctx, namespace, source, p)
	if err != nil {
		return nil, Preview{}, err
	}

	// Versions are compared with no config, which could hide what tells them apart.
	var best trial
	var bestBundle *catalog.Bundle
	for _, b := range candidates {
		sub.Spec.Version = b.Version.String()
		sub.Spec.Channel = channelOf(p, b)
		t, err := c.tryImport(ctx, sub, catalogs)
		if err != nil {
			return nil, Preview{}, err
		}
		if t.isCloserThan(best) {
			best = t
			bestBundle = b
		}
	}
	if best.adopted == 0 {
		return nil, Preview{}, fmt.Errorf(
			"nothing of %s was found in namespace %s; choose another with -n, or subscribe to install it",
			p.Name, namespace)
	}

	sub.Spec.Version = bestBundle.Version.String()
	sub.Spec.Channel = channelOf(p, bestBundle)
	config, notes, err := c.readConfig(ctx, olmv0.OwnerOf(&sub), source, bestBundle)
	if err != nil {
		return nil, Preview{}, err
	}
	if config != nil {
		sub.Spec.Config = olmv0.ToConfig(config)
		best, err = c.tryImport(ctx, sub, catalogs)
		if err != nil {
			return nil, Preview{}, err
		}
	}
	best.preview.addNotes(olmv0.OwnerOf(&sub), notes)
	return best.declared, best.preview, nil
}

func (p Preview) addNotes(owner install.Owner, notes []string) {
	for i, plan := range p.Plans {
		if plan.Namespace == owner.Namespace && plan.Package == owner.Package {
			p.Plans[i].Notes = slices.Concat(plan.Notes, notes)
		}
	}
}

func newSubscription(namespace, name string) v1alpha1.Subscription {
	var sub v1alpha1.Subscription
	sub.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(olm.SubscriptionKind))
	sub.Namespace = namespace
	sub.Name = name
	return sub
}

func (c *Cluster) checkNotInstalled(ctx context.Context, owner install.Owner) error {
	planner, err := c.planner(ctx)
	if err != nil {
		return err
	}
	if r := planner.Store.Latest(owner); r != nil {
		return fmt.Errorf("%s is Chandler's already, at %s; a Subscription to it binds to that",
			owner, r.Bundle.Version)
	}
	return nil
}

// findPackage looks in the catalog of that name or, with none, in each. The package is nil if it is not found.
func findPackage(catalogs []install.Catalog, catalogName, packageName string) (install.Catalog, *catalog.Package) {
	// ClusterCatalogs come first in the list, and count last.
	sources := max(slices.IndexFunc(catalogs, func(c install.Catalog) bool { return c.Labels == nil }), 0)
	for _, c := range slices.Concat(catalogs[sources:], catalogs[:sources]) {
		if c.Snapshot == nil || catalogName != "" && catalogName != c.Name.Name {
			continue
		}
		if p := c.Snapshot.Catalog.Package(packageName); p != nil {
			return c, p
		}
	}
	return install.Catalog{}, nil
}

// channelOf returns a channel that lists a bundle: the default one, or else the first.
func channelOf(p *catalog.Package, b *catalog.Bundle) string {
	var name string
	for _, channel := range p.Channels {
		_, listed := channel.Entry(b.Name)
		if listed && (name == "" || channel.Name == p.DefaultChannel) {
			name = channel.Name
		}
	}
	return name
}

// likelyVersions returns the newest of the bundles that name most of the images running in a namespace.
func (c *Cluster) likelyVersions(
	ctx context.Context, namespace string, source install.Catalog, p *catalog.Package,
) ([]*catalog.Bundle, error) {
	var deployments appsv1.DeploymentList
	if err := c.cluster.List(ctx, &deployments, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	running := sets.New[string]()
	for _, d := range deployments.Items {
		for _, container := range d.Spec.Template.Spec.Containers {
			running.Insert(container.Image)
		}
	}

	matches := map[*catalog.Bundle]int{}
	most := 0
	for _, b := range p.Bundles {
		described, err := source.Client.Describe(ctx, source.Snapshot, b)
		if err != nil {
			return nil, err
		}
		for _, image := range described.GetRelatedImages() {
			if running.HasAny(image, c.fetcher.Site.Mirrors.Rewrite(image)) {
				matches[b]++
			}
		}
		most = max(most, matches[b])
	}

	var likely []*catalog.Bundle
	for _, b := range p.Bundles {
		if matches[b] == most {
			likely = append(likely, b)
		}
	}
	slices.SortFunc(likely, func(a, b *catalog.Bundle) int { return catalog.Compare(b, a) })
	return likely[:min(len(likely), maxImportTrials)], nil
}

// A trial is the import of one version.
type trial struct {
	declared *Declared
	preview  Preview
	// adopted counts the objects that it takes over, and diffSize measures how much it changes them.
	adopted  int
	diffSize int
}

func (t trial) isCloserThan(other trial) bool {
	return cmp.Or(cmp.Compare(other.adopted, t.adopted), cmp.Compare(t.diffSize, other.diffSize)) < 0
}

func (c *Cluster) tryImport(ctx context.Context, sub v1alpha1.Subscription, catalogs []install.Catalog) (trial, error) {
	text, err := yamlout.Marshal(newRequester(sub).object())
	if err != nil {
		return trial{}, err
	}
	declared := &Declared{}
	if err := declared.Read(sub.Name, text, sub.Namespace).Err(); err != nil {
		return trial{}, err
	}
	preview, err := c.preview(ctx, declared, catalogs, true)
	if err != nil {
		return trial{}, err
	}

	t := trial{declared: declared, preview: preview}
	for _, p := range preview.Plans {
		for _, step := range p.Steps {
			if step.Action == plan.Adopt && p.Package == sub.Spec.Package {
				t.adopted++
				t.diffSize += len(step.Diff)
			}
		}
	}
	return t, nil
}
