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
	var wanted []requester
	for _, sub := range declared.requesters() {
		live, err := c.listRequesters(ctx, sub.Namespace)
		if err != nil {
			return Manifests{}, err
		}
		if existing := requestersFor(live, sub.owner()); len(existing) > 0 {
			sub = sub.withInstalled(existing[0].Status.InstalledCSV)
		}
		wanted = append(wanted, sub)

		var inNamespace olmv1.OperatorGroupList
		if err := kube.List(ctx, c.cluster, &inNamespace, client.InNamespace(sub.Namespace)); err != nil {
			return Manifests{}, err
		}
		groups = olmv0.Overlay(inNamespace.Items, groups)
	}

	r.declared.Subscriptions, r.declared.ClusterExtensions = byKind(wanted)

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
	live, err := c.listClusterCatalogs(ctx)
	if err != nil {
		return err
	}
	r.declared.ClusterCatalogs = olmv0.Overlay(live, declared.ClusterCatalogs)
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
	for _, sub := range declared.requesters() {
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

	for _, sub := range r.declared.requesters() {
		if len(sub.request().Chart.Sources()) > 0 {
			const format = "the valuesFrom of %s is not read; if that adds objects, run this with them in its values"
			notes = append(notes, fmt.Sprintf(format, sub.name()))
		}
	}
	m := Manifests{Notes: notes}
	for _, namespace := range slices.Sorted(maps.Keys(needs)) {
		namesIt := func(sub requester) bool {
			return sub.Namespace == namespace && sub.request().ServiceAccount == account
		}
		if r.scopes[namespace].ServiceAccount != account && !slices.ContainsFunc(r.declared.requesters(), namesIt) {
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
	for i, sub := range r.declared.requesters() {
		asked := &r.question.Subscriptions[i]
		asked.Hold = ""
		installed := sub.Status.InstalledCSV
		if installed == "" {
			continue
		}
		hasIt := func(c install.Catalog) bool { return c.Labels != nil && c.Bundle(asked.Package, installed) != nil }
		isSelectable := sub.extension != nil && slices.ContainsFunc(r.catalogs, hasIt)
		if !isSelectable && r.catalog(asked.Catalog).Bundle(asked.Package, installed) == nil {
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
		for i, sub := range r.declared.requesters() {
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
			if rendered.NodeSetup != nil || r.index.probed[namespace] {
				needs[namespace].AddPods(namespace)
			}
			addMigrations(needs[namespace], crds, rendered.Objects)
		}
	}
	return needs, nil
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
	for _, sub := range r.declared.requesters() {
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
			if seen.Has(offer.Name) || offer.Name.Namespace == "" {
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
