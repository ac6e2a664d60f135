package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Running reads an installed bundle as OLM does: from its ClusterServiceVersion's
// annotation, or else from its spec and the given name of its package.
func Running(csv *olm.ClusterServiceVersion, packageName string) resolver.Installed {
	b := &catalog.Bundle{Name: csv.Name, Package: packageName, Version: csv.Spec.Version.Version}
	var annotated struct{ Properties []catalog.Property }
	if json.Unmarshal([]byte(csv.Annotations[render.PropertiesAnnotation]), &annotated) == nil && annotated.Properties != nil {
		b.Properties = annotated.Properties
	} else {
		crds := csv.Spec.CustomResourceDefinitions
		b.Properties = slices.Concat(apiProperties(catalog.TypeGVK, crds.Owned), apiProperties(catalog.TypeGVKRequired, crds.Required))
	}
	version := catalog.PackageVersion{PackageName: packageName, Version: b.Version.String()}
	if i := slices.IndexFunc(b.Properties, func(p catalog.Property) bool { return p.Type == catalog.TypePackage }); i < 0 {
		b.Properties = append(b.Properties, catalog.NewProperty(catalog.TypePackage, version))
	} else if json.Unmarshal(b.Properties[i].Value, &version) == nil {
		b.Package, b.Release = version.PackageName, version.Release
	}
	targets, stated := csv.Annotations[render.TargetsAnnotation]
	return resolver.Installed{Namespace: csv.Namespace, Bundle: b, AllNamespaces: stated && targets == ""}
}

func apiProperties(propertyType string, crds []olm.CRDDescription) (properties []catalog.Property) {
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.Name, ".")
		properties = append(properties, catalog.NewProperty(propertyType, catalog.GVK{Group: group, Version: crd.Version, Kind: crd.Kind}))
	}
	return properties
}

// findInherited finds the ClusterServiceVersions that OLM installed, and that have no revision yet.
func (e *Engine) findInherited(ctx context.Context, subscriptions []v1alpha1.Subscription) (map[resolver.Name]*unstructured.Unstructured, error) {
	inherited := map[resolver.Name]*unstructured.Unstructured{}
	for i := range subscriptions {
		sub := &subscriptions[i]
		if sub.Status.InstalledCSV == "" || sub.Status.Revision != 0 || e.Store.Latest(kube.OwnerOf(sub)) != nil {
			continue
		}
		csv, err := kube.Get(ctx, e.Client, kube.Ref{APIVersion: v1alpha1.GroupVersion.String(), Kind: kube.CSV, Namespace: sub.Namespace, Name: sub.Status.InstalledCSV})
		if err != nil {
			return nil, err
		}
		if csv != nil && csv.GetDeletionTimestamp() == nil {
			inherited[NameOf(sub)] = csv
		}
	}
	return inherited, nil
}

// Inherits reports whether a Subscription is still to be taken over from OLM.
func (s *Survey) Inherits(name resolver.Name) bool { return s.inherited[name] != nil }

// PlanTakeover plans the first revision of a Subscription that [Survey.Inherits].
// The bundle is read from the cluster, since its catalog may have dropped it long ago.
func (e *Engine) PlanTakeover(ctx context.Context, s *Survey, sub *v1alpha1.Subscription) (*plan.Prepared, error) {
	live := s.inherited[NameOf(sub)]
	csv := kube.As[olm.ClusterServiceVersion](live)
	running, objects := Running(csv, sub.Spec.Package), []*unstructured.Unstructured{live}
	for _, owned := range csv.Spec.CustomResourceDefinitions.Owned {
		crd, err := kube.Get(ctx, e.Client, kube.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: kube.CRD, Name: owned.Name})
		if err != nil {
			return nil, err
		}
		if crd != nil && !slices.ContainsFunc(objects, func(o *unstructured.Unstructured) bool { return o.GetUID() == crd.GetUID() }) {
			objects = append(objects, crd)
		}
	}
	for _, o := range objects {
		m, err := manifestOf(o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kube.RefOf(o), err)
		}
		running.Bundle.Manifests = append(running.Bundle.Manifests, m)
	}
	p, err := e.Make(ctx, &revision.Revision{
		Owner: kube.OwnerOf(sub), Time: time.Now(), Reason: "it is taken over from OLM", Catalog: Subscribe(sub).Catalog, Channel: sub.Spec.Channel,
		Settings: e.settings(s, sub, running.Bundle, running.AllNamespaces), Inherited: true,
	}, running.Bundle, true)
	if err != nil {
		return nil, err
	}
	if fault := s.groups[sub.Namespace].Fault; fault != "" {
		p.Blockers = append(p.Blockers, fault)
	}
	p.Subscription = sub.Name
	return p, nil
}

func manifestOf(live *unstructured.Unstructured) (catalog.Manifest, error) {
	o := kube.RefOf(live).Object()
	o.SetLabels(live.GetLabels())
	o.SetAnnotations(live.GetAnnotations())
	o.Object["spec"] = live.Object["spec"]
	data, err := o.MarshalJSON()
	if err != nil {
		return catalog.Manifest{}, err
	}
	return catalog.NewManifest(data)
}
