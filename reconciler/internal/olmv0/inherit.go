package olmv0

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

var (
	csvKind         = v1alpha1.GroupVersion.WithKind(kube.CSV)
	installPlanKind = v1alpha1.GroupVersion.WithKind(olm.InstallPlanKind)
	crdKind         = apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRD)
)

// Running reads an installed bundle as OLM does: from its ClusterServiceVersion's
// annotation, or else from its spec and the given name of its package.
func Running(csv *olm.ClusterServiceVersion, packageName string) resolver.Installed {
	b := &catalog.Bundle{
		Name:       csv.Name,
		Package:    packageName,
		Version:    csv.Spec.Version.Version,
		Properties: propertiesOf(csv),
	}
	version := catalog.PackageVersion{PackageName: packageName, Version: b.Version.String()}
	i := slices.IndexFunc(b.Properties, func(p catalog.Property) bool { return p.Type == catalog.TypePackage })
	if i < 0 {
		b.Properties = append(b.Properties, catalog.NewProperty(catalog.TypePackage, version))
	} else if json.Unmarshal(b.Properties[i].Value, &version) == nil {
		b.Package = version.PackageName
		b.Release = version.Release
	}

	targets, stated := csv.Annotations[kube.TargetsAnnotation]
	running := resolver.Installed{Namespace: csv.Namespace, Bundle: b, AllNamespaces: stated && targets == ""}
	if targets != "" {
		running.Scope = &resolver.Scope{Targets: strings.Split(targets, ",")}
	}
	return running
}

func propertiesOf(csv *olm.ClusterServiceVersion) []catalog.Property {
	var annotated struct{ Properties []catalog.Property }
	err := json.Unmarshal([]byte(csv.Annotations[kube.PropertiesAnnotation]), &annotated)
	if err == nil && annotated.Properties != nil {
		return annotated.Properties
	}
	crds := csv.Spec.CustomResourceDefinitions
	provided := apiProperties(catalog.TypeGVK, crds.Owned)
	required := apiProperties(catalog.TypeGVKRequired, crds.Required)
	return slices.Concat(provided, required)
}

func apiProperties(propertyType string, crds []olm.CRDDescription) []catalog.Property {
	var properties []catalog.Property
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.Name, ".")
		api := catalog.GVK{Group: group, Version: crd.Version, Kind: crd.Kind}
		properties = append(properties, catalog.NewProperty(propertyType, api))
	}
	return properties
}

// installedCSV returns the ClusterServiceVersion that a request's status names, or nil if that runs nothing.
func installedCSV(ctx context.Context, c client.Reader, request *install.Request) (*unstructured.Unstructured, error) {
	csv, err := kube.Get(ctx, c, kube.NewRef(csvKind, request.Owner.Namespace, request.Reported.Bundle))
	if err != nil {
		return nil, err
	}
	if csv == nil || csv.GetDeletionTimestamp() != nil {
		return nil, nil
	}
	// A copy stands for an operator that runs in another namespace.
	if csv.GetLabels()[copiedFromLabel] != "" {
		return nil, nil
	}
	return csv, nil
}

// readInherited returns what OLM runs for a request, or nil.
func readInherited(ctx context.Context, c client.Reader, request *install.Request) (*install.Inherited, error) {
	csv, err := installedCSV(ctx, c, request)
	if err != nil {
		return nil, err
	}
	if csv == nil {
		return nil, nil
	}
	running := Running(kube.As[olm.ClusterServiceVersion](csv), request.Owner.Package)
	return &install.Inherited{Installed: running, Tended: lastWrittenByOLM(csv)}, nil
}

// lastWrittenByOLM goes by the field managers of OLM's two programs. It is zero if neither has written the object.
func lastWrittenByOLM(o *unstructured.Unstructured) time.Time {
	var last time.Time
	for _, entry := range o.GetManagedFields() {
		isOLM := entry.Manager == "olm" || entry.Manager == "catalog"
		if isOLM && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

// errCSVGone needs no retry, since the request is decided again.
var errCSVGone = &install.WaitingError{Reason: "the ClusterServiceVersion that OLM installed has gone"}

// ReadBundle returns the bundle that OLM runs for a request. Of its manifests,
// only the ClusterServiceVersion and the CRDs can be found in the cluster.
func ReadBundle(ctx context.Context, c client.Reader, request *install.Request) (*catalog.Bundle, error) {
	live, err := installedCSV(ctx, c, request)
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, errCSVGone
	}
	csv := kube.As[olm.ClusterServiceVersion](live)

	objects := []*unstructured.Unstructured{live}
	// A CRD is listed once for each of its versions.
	seen := sets.New[string]()
	for _, owned := range csv.Spec.CustomResourceDefinitions.Owned {
		if seen.Has(owned.Name) {
			continue
		}
		seen.Insert(owned.Name)
		crd, err := kube.Get(ctx, c, kube.NewRef(crdKind, "", owned.Name))
		if err != nil {
			return nil, err
		}
		if crd != nil {
			dropOthersFields(crd)
			objects = append(objects, crd)
		}
	}

	b := Running(csv, request.Owner.Package).Bundle
	for _, o := range objects {
		manifest, err := manifestOf(o)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kube.RefOf(o), err)
		}
		b.Manifests = append(b.Manifests, manifest)
	}
	return b, nil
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

// Inherited returns what OLM runs for a request, or nil.
func (a *Adapter) Inherited(ctx context.Context, request *install.Request) (*install.Inherited, error) {
	return a.Roster.Inherited(ctx, a.Cluster, request, readInherited)
}

// Inherit is [ReadBundle].
func (a *Adapter) Inherit(ctx context.Context, request *install.Request) (*catalog.Bundle, error) {
	b, err := ReadBundle(ctx, a.Cluster, request)
	if errors.Is(err, errCSVGone) {
		a.SetInherited(request, nil)
		a.Changed()
	}
	return b, err
}
