package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/rights"
)

// maxHops ends an upgrade that two channels lead back and forth.
const maxHops = 1000

// RBAC returns the least roles, and their bindings, with which each namespace's account of some name can install the
// files' Subscriptions and their dependencies, upgrade them as far as the catalogs go now, and uninstall them.
func (o Offline) RBAC(ctx context.Context, declared *Declared, account string) (Manifests, error) {
	r, err := o.newRenderer(ctx, declared)
	if err != nil {
		return Manifests{}, err
	}
	return r.roles(ctx, account)
}

// RBAC is [Offline.RBAC] with the cluster's catalogs, groups and kinds. It begins at the versions that are installed.
func (c *Cluster) RBAC(ctx context.Context, declared *Declared, account string) (Manifests, error) {
	r := &renderer{declared: &Declared{}, fetcher: c.fetcher, kinds: c.cluster.Scope}
	groups := declared.groups
	for _, sub := range declared.Subscriptions {
		live, err := c.selectSubscriptions(ctx, sub.Namespace, "")
		if err != nil {
			return Manifests{}, err
		}
		if existing := subscriptionsOf(live, olmv0.OwnerOf(&sub)); len(existing) > 0 {
			sub.Status = existing[0].Status
		}
		r.declared.Subscriptions = append(r.declared.Subscriptions, sub)

		var inNamespace olmv1.OperatorGroupList
		if err := kube.List(ctx, c.cluster, &inNamespace, client.InNamespace(sub.Namespace)); err != nil {
			return Manifests{}, err
		}
		groups = olmv0.Overlay(inNamespace.Items, groups)
	}

	var err error
	r.scopes, err = olmv0.ScopesOf(ctx, c.cluster, groups)
	if err != nil {
		return Manifests{}, err
	}
	if err := c.askOfCluster(ctx, r, declared); err != nil {
		return Manifests{}, err
	}
	return r.roles(ctx, account)
}

// askOfCluster gives a renderer the cluster's catalogs and, for an administrator, what other namespaces provide.
func (c *Cluster) askOfCluster(ctx context.Context, r *renderer, declared *Declared) error {
	var err error
	if c.isTenant {
		r.catalogs, err = c.readTenantsCatalogs(ctx, declared)
		r.ask(resolver.Cluster{})
		return err
	}

	r.catalogs, err = c.readCatalogs(ctx, declared)
	if err != nil {
		return err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return err
	}
	facts, err := decide.ReadFacts(ctx, c.cluster, planner.Store, planner.Site)
	if err != nil {
		return err
	}
	r.ask(facts.Cluster)
	r.apis = chart.APINames(facts.APIs...)
	for _, other := range planner.Store.Sorted() {
		if other.WatchesAllNamespaces() && !namespacesIn(declared).Has(other.Owner.Namespace) {
			running := resolver.Installed{Namespace: other.Owner.Namespace, Bundle: other.Light(), AllNamespaces: true}
			r.question.Installed = append(r.question.Installed, running)
		}
	}
	return nil
}

func namespacesIn(declared *Declared) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, sub := range declared.Subscriptions {
		namespaces.Insert(sub.Namespace)
	}
	return namespaces
}

func (r *renderer) roles(ctx context.Context, account string) (Manifests, error) {
	if faults := validation.IsDNS1123Subdomain(account); len(faults) > 0 {
		return Manifests{}, fmt.Errorf("%q cannot be the name of a service account: %s", account, faults[0])
	}
	notes := r.startFromInstalled()
	needs, err := r.needsOfEveryHop(ctx)
	if err != nil {
		return Manifests{}, err
	}

	for _, sub := range r.declared.Subscriptions {
		if len(olmv0.RequestOf(&sub).Chart.Sources()) > 0 {
			const format = "the valuesFrom of %s is not read; if that adds objects, run this with them in its values"
			notes = append(notes, fmt.Sprintf(format, olmv0.NameOf(&sub)))
		}
	}
	m := Manifests{Notes: notes}
	for _, namespace := range slices.Sorted(maps.Keys(needs)) {
		if r.scopes[namespace].ServiceAccount != account {
			const format = "%s has no OperatorGroup with serviceAccountName: %s; its targets would change these roles"
			m.Notes = append(m.Notes, fmt.Sprintf(format, namespace, account))
		}
		subject := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account}
		for _, typed := range rolesFor(subject, r.packagesIn(namespace), needs[namespace].Rules()) {
			o, err := kube.Unstructured(typed)
			if err != nil {
				return Manifests{}, err
			}
			m.Objects = append(m.Objects, o)
		}
	}
	return m, nil
}

// startFromInstalled has each Subscription begin at the bundle that its status names, if its catalog still has that.
func (r *renderer) startFromInstalled() (notes []string) {
	for i, sub := range r.declared.Subscriptions {
		asked := &r.question.Subscriptions[i]
		asked.Hold = ""
		installed := sub.Status.InstalledCSV
		if installed == "" {
			continue
		}
		if r.catalog(asked.Catalog).Bundle(asked.Package, installed) == nil {
			const format = "the catalog lacks %s, so removing what only that has is not covered"
			notes = append(notes, fmt.Sprintf(format, installed))
			continue
		}
		asked.StartingCSV = installed
		// A pin may have moved on from what runs. It counts again from the second hop.
		asked.Version = ""
	}
	return notes
}

// needsOfEveryHop returns them by the namespace whose account needs them.
func (r *renderer) needsOfEveryHop(ctx context.Context) (map[string]*rights.Needs, error) {
	needs := map[string]*rights.Needs{}
	crds := map[kube.Ref]*unstructured.Unstructured{}
	for range maxHops {
		renderings, err := r.next(ctx)
		if err != nil || len(renderings) == 0 {
			return needs, err
		}
		for i, sub := range r.declared.Subscriptions {
			r.question.Subscriptions[i].Version = sub.Spec.Version
		}

		for _, rendered := range renderings {
			namespace := rendered.owner.Namespace
			if needs[namespace] == nil {
				needs[namespace] = &rights.Needs{}
			}
			needs[namespace].AddObjects(slices.Concat(rendered.Objects, rendered.Chart.HookObjects))
			for _, ref := range slices.Concat(rendered.Sources, rendered.Lookups) {
				needs[namespace].AddRead(ref)
			}
			if rendered.NodeSetup != nil || r.probesIn(namespace) {
				needs[namespace].AddPods(namespace)
			}
			addMigrations(needs[namespace], crds, rendered.Objects)
		}
	}
	return needs, nil
}

func (r *renderer) probesIn(namespace string) bool {
	return slices.ContainsFunc(r.declared.Subscriptions, func(sub v1alpha1.Subscription) bool {
		return sub.Namespace == namespace && sub.Spec.Probe != nil
	})
}

// addMigrations compares each CRD among some objects with its last definition, and takes that one's place.
func addMigrations(
	needs *rights.Needs, last map[kube.Ref]*unstructured.Unstructured, objects []*unstructured.Unstructured,
) {
	for _, o := range objects {
		ref := kube.RefOf(o)
		if ref.Kind != kube.CRD {
			continue
		}
		if last[ref] != nil && plan.MayMigrate(last[ref], o) {
			needs.AddMigration(ref)
		}
		last[ref] = o
	}
}

// packagesIn names the roles, so that those for another file's Subscriptions do not take their place.
func (r *renderer) packagesIn(namespace string) string {
	names := sets.New[string]()
	for _, sub := range r.declared.Subscriptions {
		if sub.Namespace == namespace {
			names.Insert(sub.Spec.Package)
		}
	}
	return strings.Join(sets.List(names), "-")
}

func rolesFor(account rbacv1.Subject, packages string, rules map[string][]rbacv1.PolicyRule) []runtime.Object {
	name := kube.Name("install-"+packages, account.Namespace, account.Name)
	subjects := []rbacv1.Subject{account}

	var objects []runtime.Object
	for _, namespace := range slices.Sorted(maps.Keys(rules)) {
		meta := metav1.ObjectMeta{Namespace: namespace, Name: name}
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name}
		if namespace == "" {
			role.Kind = "ClusterRole"
			objects = append(objects,
				&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules[namespace]},
				&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
			continue
		}
		objects = append(objects,
			&rbacv1.Role{ObjectMeta: meta, Rules: rules[namespace]},
			&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: role, Subjects: subjects})
	}
	return objects
}

// readTenantsCatalogs reads those that the files' namespaces see.
func (c *Cluster) readTenantsCatalogs(ctx context.Context, declared *Declared) ([]install.Catalog, error) {
	var catalogs []install.Catalog
	seen := sets.New[resolver.Name]()
	for _, namespace := range sets.List(namespacesIn(declared)) {
		offered, err := c.Catalogs(ctx, namespace)
		if err != nil {
			return nil, err
		}
		for i, offer := range offered {
			if seen.Has(offer.Name) {
				continue
			}
			seen.Insert(offer.Name)
			// They come in order of priority.
			read := install.Catalog{Name: offer.Name, Priority: -i, Relayed: true}
			read.Err = takeSnapshot(ctx, offer.Client, &read)
			catalogs = append(catalogs, read)
		}
	}
	return catalogs, nil
}
