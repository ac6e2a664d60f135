package reconciler

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/spelling"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
)

// extensionPrefix begins a name that is a ClusterExtension's, whatever the namespace.
const extensionPrefix = "clusterextension/"

// A requester is a Subscription, or a ClusterExtension read as one in the namespace that it installs in.
type requester struct {
	*v1alpha1.Subscription
	// extension is nil for a Subscription.
	extension *apiv1.ClusterExtension
}

func ofExtension(extension *apiv1.ClusterExtension) requester {
	return requester{Subscription: olmv1.AsSubscription(extension), extension: extension}
}

func isRequester(o *unstructured.Unstructured) bool {
	return o.GroupVersionKind() == subscriptionKind || o.GetKind() == apiv1.ClusterExtensionKind
}

// asRequester takes an object of either kind.
func asRequester(o *unstructured.Unstructured) requester {
	if o.GetKind() == apiv1.ClusterExtensionKind {
		return ofExtension(kube.As[apiv1.ClusterExtension](o))
	}
	return requester{Subscription: kube.As[v1alpha1.Subscription](o)}
}

// requestersOf puts the extensions first, as the controller does.
func requestersOf(subscriptions []v1alpha1.Subscription, extensions []apiv1.ClusterExtension) []requester {
	var all []requester
	for i := range extensions {
		all = append(all, ofExtension(&extensions[i]))
	}
	for i := range subscriptions {
		all = append(all, requester{Subscription: &subscriptions[i]})
	}
	return all
}

// byKind undoes [requestersOf].
func byKind(requesters []requester) (subscriptions []v1alpha1.Subscription, extensions []apiv1.ClusterExtension) {
	for _, r := range requesters {
		if r.extension != nil {
			extensions = append(extensions, *r.extension)
		} else {
			subscriptions = append(subscriptions, *r.Subscription)
		}
	}
	return subscriptions, extensions
}

func (r requester) owner() install.Owner { return olmv0.OwnerOf(r.Subscription) }
func (r requester) name() resolver.Name  { return olmv0.NameOf(r.object()) }

func (r requester) object() client.Object {
	if r.extension != nil {
		return r.extension
	}
	return r.Subscription
}

func (r requester) request() *install.Request {
	if r.extension != nil {
		return olmv1.RequestOf(r.extension)
	}
	return olmv0.RequestOf(r.Subscription)
}

func (r requester) String() string { return r.request().Object.Kind + " " + r.name().String() }

// withSpec returns what a person would write for the same object with another spec. It has no status.
func (r requester) withSpec(spec v1alpha1.SubscriptionSpec) requester {
	sub := newSubscription(r.Namespace, r.Name)
	sub.Labels = r.Labels
	sub.Annotations = r.Annotations
	sub.Spec = spec
	if r.extension == nil {
		return requester{Subscription: &sub}
	}
	extension := olmv1.FromSubscription(&sub)
	extension.Spec = olmv1.WithSpec(r.extension.Spec, spec)
	return ofExtension(extension)
}

// isWithinPin is false if either cannot be read.
func isWithinPin(pin, version string) bool {
	allowed, err := catalog.ParsePin(pin)
	if err != nil {
		return false
	}
	parsed, err := semver.Parse(version)
	return err == nil && allowed.Contains(parsed)
}

// ownAnnotations returns those that a person has written, and none that Chandler or kubectl has.
func ownAnnotations(r requester) map[string]string {
	annotations := maps.Clone(r.Annotations)
	delete(annotations, kube.RevisionAnnotation)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	return annotations
}

// withInstalled returns a copy whose status names only a bundle.
func (r requester) withInstalled(bundle string) requester {
	copied := r.withSpec(r.Spec)
	copied.Status.InstalledCSV = bundle
	if copied.extension != nil {
		copied.extension.Status.Install = &apiv1.InstallStatus{Bundle: apiv1.Bundle{Name: bundle}}
	}
	return copied
}

// newRequester returns a ClusterExtension for a Subscription whose source has no namespace, and so is a ClusterCatalog.
func newRequester(sub v1alpha1.Subscription) requester {
	if sub.Spec.SourceNamespace == "" {
		return ofExtension(olmv1.FromSubscription(&sub))
	}
	return requester{Subscription: &sub}
}

// requestersFor returns those that ask for one install.
func requestersFor(all []requester, owner install.Owner) []requester {
	var found []requester
	for _, r := range all {
		if r.owner() == owner {
			found = append(found, r)
		}
	}
	return found
}

// requestsOf returns what a planner has as its Requests.
func requestsOf(requesters []requester) func() []*install.Request {
	var requests []*install.Request
	for _, r := range requesters {
		requests = append(requests, r.request())
	}
	return func() []*install.Request { return requests }
}

// listExtensions returns none to a tenant who may not read them.
func (c *Cluster) listExtensions(ctx context.Context) ([]apiv1.ClusterExtension, error) {
	extensions, err := olmv1.ListExtensions(ctx, c.cluster)
	if c.isTenant && apierrors.IsForbidden(err) {
		return nil, nil
	}
	return extensions, err
}

// listRequesters returns those that install in a namespace or, if that is empty, in any.
func (c *Cluster) listRequesters(ctx context.Context, namespace string) ([]requester, error) {
	subscriptions, err := olmv0.ListSubscriptions(ctx, c.cluster, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	extensions, err := c.listExtensions(ctx)
	if err != nil {
		return nil, err
	}
	isElsewhere := func(r requester) bool { return namespace != "" && r.Namespace != namespace }
	return slices.DeleteFunc(requestersOf(subscriptions, extensions), isElsewhere), nil
}

// allRequesters is for a command that only an administrator can run.
func (c *Cluster) allRequesters(ctx context.Context) ([]requester, error) {
	if c.isTenant {
		return nil, errNeedsAdministrator
	}
	return c.listRequesters(ctx, "")
}

// getRequester reads the one of a name, which is an extension if that has no namespace.
func (c *Cluster) getRequester(ctx context.Context, name resolver.Name) (requester, error) {
	if name.Namespace != "" {
		sub := &v1alpha1.Subscription{}
		err := c.cluster.Get(ctx, client.ObjectKey(name), sub)
		return requester{Subscription: sub}, err
	}
	extension := &apiv1.ClusterExtension{}
	err := c.cluster.Get(ctx, client.ObjectKey(name), extension)
	return ofExtension(extension), err
}

// A notFoundError says that a namespace has no such requester.
type notFoundError struct{ error }

// find returns a namespace's requester of a name or, failing that, of a package. With no name it takes the only one.
func (c *Cluster) find(ctx context.Context, namespace, name string) (requester, error) {
	if extension, ok := strings.CutPrefix(name, extensionPrefix); ok {
		return c.getRequester(ctx, resolver.Name{Name: extension})
	}
	all, err := c.listRequesters(ctx, namespace)
	if err != nil {
		return requester{}, err
	}
	var names, packages []string
	for _, r := range all {
		names = append(names, r.Name)
		packages = append(packages, r.Spec.Package)
	}

	switch {
	case name == "" && len(names) == 1:
		return all[0], nil
	case name == "" && len(names) > 1:
		return requester{}, fmt.Errorf("name one of the Subscriptions in %s: %s", namespace, strings.Join(names, ", "))
	}
	for _, candidates := range [][]string{names, packages} {
		if i := slices.Index(candidates, name); i >= 0 {
			return all[i], nil
		}
	}
	return requester{}, notFoundError{c.explainNotFound(ctx, namespace, name, names)}
}

// explainNotFound only points to an extension that installs elsewhere, since a command may be about to remove it.
func (c *Cluster) explainNotFound(ctx context.Context, namespace, name string, names []string) error {
	if name != "" {
		if elsewhere, err := c.getRequester(ctx, resolver.Name{Name: name}); err == nil {
			const format = "%s installs in %s, and not in %s; pass -n %[2]s, or name it %[4]s"
			return fmt.Errorf(format, elsewhere, elsewhere.Namespace, namespace, extensionPrefix+name)
		}
	}
	if len(names) == 0 {
		return errors.New("namespace " + namespace + " has no Subscription; choose another with -n")
	}
	return fmt.Errorf("namespace %s has no Subscription %q%s", namespace, name, spelling.Hint(name, names))
}
