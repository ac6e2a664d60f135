package olmv1

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// How OLM v1 marks what it has made, and how cert-manager marks the Secrets that it makes for that.
const (
	ownerKindLabel        = keyPrefix + "owner-kind"
	ownerNameLabel        = keyPrefix + "owner-name"
	certificateAnnotation = "cert-manager.io/certificate-name"
)

// Made reports whether OLM v1 made an object for an operator in a namespace, and nobody has taken it since.
func Made(o metav1.Object, namespace string) bool {
	if o.GetLabels()[kube.ManagedLabel] != "" {
		return false
	}
	certificate := o.GetAnnotations()[certificateAnnotation]
	isCertificate := o.GetName() == certificate && strings.HasSuffix(certificate, "-service-cert")
	return isCertificate && o.GetNamespace() == namespace || o.GetLabels()[ownerKindLabel] == apiv1.ClusterExtensionKind
}

// ReadInherited returns what OLM v1 runs for a request, or nil.
func ReadInherited(ctx context.Context, c client.Reader, request *install.Request) (*install.Inherited, error) {
	inherited, err := inherit(ctx, c, request)
	if errors.Is(err, errNoRelease) && request.Adopt {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; let OLM v1 run until it is at rest, or delete its release, "+
			"and set spec.adopt and spec.startingCSV: %s", err, request.Reported.Bundle)
	}
	return inherited, nil
}

var errNoRelease = errors.New("OLM v1 has no release of it in " + systemNamespace)

func inherit(ctx context.Context, c client.Reader, request *install.Request) (*install.Inherited, error) {
	found, err := readRelease(ctx, c, request.Object.Name)
	if err != nil {
		return nil, err
	}
	if found == nil {
		return nil, errNoRelease
	}
	if found.unfinished {
		return nil, errors.New("OLM v1 was stopped in the middle of an upgrade")
	}
	b, err := found.bundle(request.Owner.Package)
	if err != nil {
		return nil, err
	}

	inherited := &install.Inherited{
		Installed: resolver.Installed{Namespace: request.Owner.Namespace, Bundle: b, AllNamespaces: true},
		Tended:    found.stored,
		Release:   &install.Release{},
	}
	if request.WatchNamespace != "" {
		inherited.AllNamespaces = false
		inherited.Scope = &resolver.Scope{Targets: []string{request.WatchNamespace}}
	}
	for _, o := range found.all() {
		if err := addObject(ctx, c, inherited.Release, o); err != nil {
			return nil, err
		}
	}
	return inherited, nil
}

// all returns each object once, those of a failed attempt too.
func (r *release) all() []*unstructured.Unstructured {
	all := slices.Clone(r.objects)
	for _, o := range r.later {
		isIt := func(other *unstructured.Unstructured) bool { return kube.IsSame(kube.RefOf(other), kube.RefOf(o)) }
		if !slices.ContainsFunc(all, isIt) {
			all = append(all, o)
		}
	}
	return all
}

// bundle has no manifests. OLM v1 installs none that requires anything.
func (r *release) bundle(packageName string) (*catalog.Bundle, error) {
	if recorded := r.facts[keyPrefix+"package-name"]; recorded != packageName {
		return nil, fmt.Errorf("its release is of the package %q", recorded)
	}
	version := catalog.PackageVersion{PackageName: packageName, Version: r.facts[keyPrefix+"bundle-version"]}
	if !strings.Contains(version.Version, "+") {
		version.Release = r.facts[keyPrefix+"bundle-release"]
	}
	b := &catalog.Bundle{
		Name:       r.facts[keyPrefix+"bundle-name"],
		Package:    packageName,
		Image:      r.facts[keyPrefix+"bundle-reference"],
		Properties: []catalog.Property{catalog.NewProperty(catalog.TypePackage, version)},
	}
	var err error
	b.Version, b.Release, err = catalog.VersionOf(b.Properties)
	if err != nil || b.Name == "" || b.Image == "" {
		return nil, errors.New("its release lacks the bundle's name, version or image")
	}

	for _, o := range r.objects {
		if o.GetKind() != kube.CRD {
			continue
		}
		spec := kube.As[apiextensionsv1.CustomResourceDefinition](o).Spec
		for _, version := range spec.Versions {
			api := catalog.GVK{Group: spec.Group, Version: version.Name, Kind: spec.Names.Kind}
			b.Properties = append(b.Properties, catalog.NewProperty(catalog.TypeGVK, api))
		}
	}
	return b, nil
}

// addObject notes one of a release's. Chandler has its own webhooks and certificates, in place of cert-manager's.
func addObject(ctx context.Context, c client.Reader, release *install.Release, o *unstructured.Unstructured) error {
	ref := kube.RefOf(o)
	isCertificate := ref.GVK().Group == "cert-manager.io" && ref.Kind == "Certificate"
	if isCertificate {
		name, _, _ := unstructured.NestedString(o.Object, "spec", "secretName")
		secretRef := kube.NewRef(corev1.SchemeGroupVersion.WithKind("Secret"), ref.Namespace, name)
		var secret corev1.Secret
		if err := c.Get(ctx, secretRef.Key(), &secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		release.CA += string(secret.Data["ca.crt"])
		// Objects are removed from the last, so this goes when nothing would issue it again.
		release.Objects = append(release.Objects, secretRef)
		release.Displaced = append(release.Displaced, secretRef)
	}
	release.Objects = append(release.Objects, ref)
	if isCertificate || strings.HasSuffix(ref.Kind, "WebhookConfiguration") {
		release.Displaced = append(release.Displaced, ref)
	}
	return nil
}
