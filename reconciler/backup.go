package reconciler

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// backupFormat is the version of a backup. Every later release must go on reading the older ones.
const backupFormat = 1

const backupWarning = "This file holds private keys and credentials. Keep it as you would a Secret."

// A backup is one JSON object, so that one which is cut short cannot be read.
type backup struct {
	Warning string `json:"warning"`
	Format  int    `json:"chandlerBackup"`
	// Objects are in the order to create them.
	Objects []*unstructured.Unstructured `json:"objects"`
}

var (
	namespaceKind     = corev1.SchemeGroupVersion.WithKind("Namespace")
	secretKind        = corev1.SchemeGroupVersion.WithKind("Secret")
	subscriptionKind  = v1alpha1.GroupVersion.WithKind("Subscription")
	catalogSourceKind = v1alpha1.GroupVersion.WithKind("CatalogSource")
)

// Backup writes all that another cluster needs to take over the installs: their Subscriptions, groups, catalogs
// and revisions, and the service CA. That includes private keys and credentials. The notes say what is left out.
func (c *Cluster) Backup(ctx context.Context, w io.Writer) (notes []string, err error) {
	if c.isTenant {
		return nil, errNeedsAdministrator
	}
	subscriptions, planner, err := c.readInstalls(ctx)
	if err != nil {
		return nil, err
	}
	records, notes, err := recordsToBackUp(subscriptions, planner.Store)
	if err != nil {
		return nil, err
	}
	groups, err := c.listWhole(ctx, operatorsv1.GroupVersion.WithKind(operatorsv1.OperatorGroupKind))
	if err != nil {
		return nil, err
	}
	sources, err := c.listWhole(ctx, catalogSourceKind)
	if err != nil {
		return nil, err
	}
	catalogs, err := c.listWhole(ctx, olmv1.CatalogKind)
	if err != nil {
		return nil, err
	}
	tenants, err := olmv0.TenantRecords(ctx, c.cluster)
	if err != nil {
		return nil, err
	}

	requests := slices.Concat(groups, sources, catalogs, subscriptions)
	prerequisites, err := c.readWhole(ctx, slices.Concat(
		namespacesOf(requests, planner.Store),
		[]kube.Ref{serviceca.AuthoritySecret()},
		tenants,
		catalogPrerequisites(sources, planner.Site),
		valuesSources(subscriptions),
		records,
	))
	if err != nil {
		return nil, err
	}
	notes = append(notes, noteMissing(records, prerequisites)...)

	b := backup{Warning: backupWarning, Format: backupFormat}
	for _, o := range slices.Concat(prerequisites, requests) {
		b.Objects = append(b.Objects, portable(o))
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", " ")
	return notes, encoder.Encode(b)
}

// readInstalls returns the extensions and Subscriptions, and a planner that has every revision which those name.
func (c *Cluster) readInstalls(ctx context.Context) ([]*unstructured.Unstructured, change.Planner, error) {
	before, err := c.listWholeRequesters(ctx)
	if err != nil {
		return nil, change.Planner{}, err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return nil, change.Planner{}, err
	}

	// One that was uninstalled meanwhile would look as if its record were lost.
	after, err := c.listWholeRequesters(ctx)
	if err != nil {
		return nil, change.Planner{}, err
	}
	remaining := sets.New[types.UID]()
	for _, o := range after {
		remaining.Insert(o.GetUID())
	}
	isGone := func(o *unstructured.Unstructured) bool { return !remaining.Has(o.GetUID()) }
	return slices.DeleteFunc(before, isGone), planner, nil
}

func (c *Cluster) listWholeRequesters(ctx context.Context) ([]*unstructured.Unstructured, error) {
	extensions, err := c.listWhole(ctx, olmv1.ExtensionKind)
	if err != nil {
		return nil, err
	}
	subscriptions, err := c.listWhole(ctx, subscriptionKind)
	return append(extensions, subscriptions...), err
}

// recordsToBackUp names the Secrets of each install that has a Subscription. Nothing would apply any other's.
func recordsToBackUp(
	subscriptions []*unstructured.Unstructured, store *revision.Store,
) (secrets []kube.Ref, notes []string, err error) {
	subscribed := sets.New[install.Owner]()
	for _, o := range subscriptions {
		request := asRequester(o).request()
		if err := checkRecord(store, request); err != nil {
			return nil, nil, err
		}
		subscribed.Insert(request.Owner)
	}

	for _, latest := range store.Sorted() {
		if !subscribed.Has(latest.Owner) {
			notes = append(notes, fmt.Sprintf("%s is left out, since it has no Subscription", latest.Owner))
			continue
		}
		if latest.Inherited {
			const format = "%s was taken over from OLM, so until its first upgrade, its record lacks any ConfigMap " +
				"or other plain object of its bundle"
			notes = append(notes, fmt.Sprintf(format, latest.Owner))
		}
		for _, r := range store.Record(latest.Owner).Revisions {
			secrets = append(secrets, r.Secrets()...)
		}
	}
	return secrets, notes, nil
}

// valuesSources names the Secrets and ConfigMaps that some requesters take a chart's values from.
func valuesSources(requesters []*unstructured.Unstructured) []kube.Ref {
	var refs []kube.Ref
	for _, o := range requesters {
		request := asRequester(o).request()
		for _, source := range request.Chart.Sources() {
			refs = append(refs, source.Ref(request.Owner.Namespace))
		}
	}
	return refs
}

// noteMissing names each Secret of a revision that is not among the objects that were read.
func noteMissing(records []kube.Ref, read []*unstructured.Unstructured) []string {
	missing := sets.New(records...)
	for _, o := range read {
		missing.Delete(kube.RefOf(o))
	}

	var notes []string
	for ref := range missing {
		notes = append(notes, fmt.Sprintf("%s is missing, so a revision in the backup is incomplete", ref))
	}
	slices.Sort(notes)
	return notes
}

// namespacesOf names those of some objects, and those that any install watches.
func namespacesOf(objects []*unstructured.Unstructured, store *revision.Store) []kube.Ref {
	names := sets.New[string]()
	for _, o := range objects {
		extensionNamespace, _, _ := unstructured.NestedString(o.Object, "spec", "namespace")
		names.Insert(o.GetNamespace(), extensionNamespace)
	}
	for _, r := range store.Installed() {
		names.Insert(r.Settings.Targets...)
	}
	var refs []kube.Ref
	for _, name := range sets.List(names.Delete("")) {
		refs = append(refs, kube.NewRef(namespaceKind, "", name))
	}
	return refs
}

// catalogPrerequisites names what the catalogs cannot be read without.
func catalogPrerequisites(sources []*unstructured.Unstructured, site install.Site) []kube.Ref {
	refs := []kube.Ref{kube.NewRef(secretKind, kube.Namespace, site.PullSecret)}
	for _, o := range sources {
		source := kube.As[v1alpha1.CatalogSource](o)
		connection := catalogsource.SecretOf(source.Spec)
		for _, name := range slices.Concat(source.Spec.Secrets, source.Spec.StoredIn, []string{connection}) {
			refs = append(refs, kube.NewRef(secretKind, source.Namespace, name))
		}
	}
	return slices.DeleteFunc(refs, func(ref kube.Ref) bool { return ref.Name == "" })
}

// listWhole lists a kind without its Go type, which may lack fields that people have set.
func (c *Cluster) listWhole(ctx context.Context, kind schema.GroupVersionKind) ([]*unstructured.Unstructured, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := kube.List(ctx, c.cluster, list); err != nil {
		return nil, fmt.Errorf("cannot list the %ss: %w", kind.Kind, err)
	}
	var objects []*unstructured.Unstructured
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// readWhole reads each of some objects once, and passes over those that do not exist.
func (c *Cluster) readWhole(ctx context.Context, refs []kube.Ref) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	seen := sets.New[kube.Ref]()
	for _, ref := range refs {
		if seen.Has(ref) {
			continue
		}
		seen.Insert(ref)
		o, err := kube.Get(ctx, c.cluster, ref)
		if err != nil {
			return nil, fmt.Errorf("cannot read %s: %w", ref, err)
		}
		if o != nil {
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// portable drops from an object what means nothing in another cluster.
func portable(o *unstructured.Unstructured) *unstructured.Unstructured {
	bare := kube.RefOf(o).Object()
	bare.SetLabels(o.GetLabels())
	bare.SetAnnotations(o.GetAnnotations())
	o.Object["metadata"] = bare.Object["metadata"]
	delete(o.Object, "status")
	return o
}
