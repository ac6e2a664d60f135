package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

// maxImportTrials bounds how many versions are compared with the cluster in full.
const maxImportTrials = 12

// PlanImport works out which version of a package runs in a namespace. It returns
// the Subscription that adopts it, pinned to that version, and what that would change.
func (c *Cluster) PlanImport(ctx context.Context, namespace, packageName, catalogName string) (*Declared, Preview, error) {
	sub := v1alpha1.Subscription{Spec: v1alpha1.SubscriptionSpec{Package: packageName, Source: catalogName, SourceNamespace: kube.Namespace, Adopt: true}}
	sub.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(olm.SubscriptionKind))
	sub.Namespace, sub.Name = namespace, packageName
	if r := c.engine.Store.Latest(kube.OwnerOf(&sub)); r != nil {
		return nil, Preview{}, fmt.Errorf("%s is Chandler's already, at %s; a Subscription to it binds to that", r.Owner, r.Bundle.Version)
	}
	sources, err := c.sources(ctx, &Declared{Subscriptions: []v1alpha1.Subscription{sub}})
	if err != nil {
		return nil, Preview{}, err
	}
	i := slices.IndexFunc(sources, func(s engine.Source) bool {
		return cmp.Or(catalogName, s.Name.Name) == s.Name.Name && s.Snapshot != nil && s.Snapshot.Catalog.Package(packageName) != nil
	})
	if i < 0 {
		return nil, Preview{}, fmt.Errorf("no catalog that could be read has the package %q; name one with --catalog NAME=SOURCE", packageName)
	}
	sub.Spec.Source, sub.Spec.SourceNamespace = sources[i].Name.Name, sources[i].Name.Namespace
	candidates, err := c.likelyVersions(ctx, namespace, sources[i], packageName)
	if err != nil {
		return nil, Preview{}, err
	}
	return c.closest(ctx, sub, sources, sources[i].Snapshot.Catalog.Package(packageName), candidates)
}

// likelyVersions returns the newest of the bundles that name most of the images running in a namespace.
func (c *Cluster) likelyVersions(ctx context.Context, namespace string, source engine.Source, packageName string) ([]*catalog.Bundle, error) {
	var deployments appsv1.DeploymentList
	if err := c.engine.Client.List(ctx, &deployments, client.InNamespace(namespace)); err != nil {
		return nil, err
	}
	running := map[string]bool{}
	for _, d := range deployments.Items {
		for _, container := range d.Spec.Template.Spec.Containers {
			running[container.Image] = true
		}
	}
	bundles, matches := slices.Clone(source.Snapshot.Catalog.Package(packageName).Bundles), map[*catalog.Bundle]int{}
	for _, b := range bundles {
		described, err := source.Client.Describe(ctx, source.Snapshot, b)
		if err != nil {
			return nil, err
		}
		for _, image := range described.GetRelatedImages() {
			if running[image] || running[c.engine.Site.Mirrors.Rewrite(image)] {
				matches[b]++
			}
		}
	}
	slices.SortFunc(bundles, func(a, b *catalog.Bundle) int { return cmp.Or(matches[b]-matches[a], catalog.Compare(b, a)) })
	best := matches[bundles[0]]
	bundles = slices.DeleteFunc(bundles, func(b *catalog.Bundle) bool { return matches[b] < best })
	return bundles[:min(len(bundles), maxImportTrials)], nil
}

// closest takes the version that adopts most objects and changes them least.
func (c *Cluster) closest(ctx context.Context, sub v1alpha1.Subscription, sources []engine.Source, p *catalog.Package, candidates []*catalog.Bundle) (*Declared, Preview, error) {
	c.engine.Diffs = true
	var best *Declared
	var bestPreview Preview
	var mostAdopted, leastChange int
	for _, b := range candidates {
		sub.Spec.Version, sub.Spec.Channel = b.Version.String(), ""
		for _, channel := range p.Channels {
			if _, listed := channel.Entry(b.Name); listed && (sub.Spec.Channel == "" || channel.Name == p.DefaultChannel) {
				sub.Spec.Channel = channel.Name
			}
		}
		declared := &Declared{}
		text, err := yaml.Marshal(sub)
		if err = cmp.Or(err, declared.Read(sub.Name, text, sub.Namespace).Err()); err != nil {
			return nil, Preview{}, err
		}
		preview, err := c.plan(ctx, declared, sources)
		if err != nil {
			return nil, Preview{}, err
		}
		adopted, change := 0, 0
		for _, candidate := range preview.Plans {
			for _, step := range candidate.Steps {
				if step.Action == plan.Adopt && candidate.Package == p.Name {
					adopted, change = adopted+1, change+len(step.Diff)
				}
			}
		}
		if adopted > mostAdopted || adopted == mostAdopted && change < leastChange {
			best, bestPreview, mostAdopted, leastChange = declared, preview, adopted, change
		}
	}
	if best == nil {
		return nil, Preview{}, fmt.Errorf("nothing of %s was found in namespace %s; choose another with -n, or subscribe to install it", p.Name, sub.Namespace)
	}
	return best, bestPreview, nil
}
