// Package rights works out the least that an account needs to install, upgrade and uninstall some objects.
// It does no I/O of its own.
package rights

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/component-helpers/auth/rbac/validation"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A Right is to use one verb on one resource, or else on a URL.
type Right struct {
	// Namespace is empty for a right in all of them, and Name for one to every object.
	Namespace       string
	Verb            string
	Group, Resource string
	Name            string
	URL             string
}

// Rule returns the right as RBAC has it, without its namespace.
func (r Right) Rule() rbacv1.PolicyRule {
	if r.URL != "" {
		return rbacv1.PolicyRule{Verbs: []string{r.Verb}, NonResourceURLs: []string{r.URL}}
	}
	rule := rbacv1.PolicyRule{Verbs: []string{r.Verb}, APIGroups: []string{r.Group}, Resources: []string{r.Resource}}
	if r.Name != "" {
		rule.ResourceNames = []string{r.Name}
	}
	return rule
}

// IsIn reports whether some rules give the right.
func (r Right) IsIn(rules []rbacv1.PolicyRule) bool {
	covered, _ := validation.Covers(rules, []rbacv1.PolicyRule{r.Rule()})
	return covered
}

// Needs is a set of rights.
type Needs struct {
	// Has reports whether the account has a right already. If it is nil, the account has none.
	Has func(Right) bool
	// Mapper knows the cluster's kinds. It may be nil.
	Mapper meta.RESTMapper

	rights  sets.Set[Right]
	plurals map[schema.GroupKind]string
}

func (n *Needs) has(r Right) bool { return n.Has != nil && n.Has(r) }

func (n *Needs) add(r Right) {
	// A record is named after its version, and grants nothing. With no name, the right lasts through upgrades.
	if r.Resource == "clusterserviceversions" || r.Resource == "operatorconditions" {
		r.Name = ""
	}
	if n.rights == nil {
		n.rights = sets.New[Right]()
	}
	n.rights.Insert(r)
}

// resourceOf goes by the CRDs that have been added, or else by the cluster, or else guesses.
func (n *Needs) resourceOf(kind schema.GroupVersionKind) string {
	if plural, ok := n.plurals[kind.GroupKind()]; ok {
		return plural
	}
	if n.Mapper != nil {
		if mapping, err := n.Mapper.RESTMapping(kind.GroupKind()); err == nil {
			return mapping.Resource.Resource
		}
	}
	guessed, _ := meta.UnsafeGuessKindToResource(kind)
	return guessed.Resource
}

func (n *Needs) learnPlurals(objects []*unstructured.Unstructured) {
	if n.plurals == nil {
		n.plurals = map[schema.GroupKind]string{}
	}
	for _, o := range objects {
		if o.GetKind() != kube.CRD {
			continue
		}
		kind, _, _ := unstructured.NestedString(o.Object, "spec", "names", "kind")
		plural, group, _ := strings.Cut(o.GetName(), ".")
		n.plurals[schema.GroupKind{Group: group, Kind: kind}] = plural
	}
}

// to returns the right to use a verb on one object.
func (n *Needs) to(verb string, ref kube.Ref) Right {
	return Right{
		Namespace: ref.Namespace,
		Verb:      verb,
		Group:     ref.GVK().Group,
		Resource:  n.resourceOf(ref.GVK()),
		Name:      ref.Name,
	}
}

// need adds a right, unless the account has it.
func (n *Needs) need(r Right) {
	if !n.has(r) {
		n.add(r)
	}
}

// AddObjects adds what applying and removing the objects of one revision takes.
func (n *Needs) AddObjects(objects []*unstructured.Unstructured) {
	n.learnPlurals(objects)
	roles := map[kube.Ref]*rbacv1.ClusterRole{}
	for _, o := range objects {
		ref := kube.RefOf(o)
		n.need(n.to("create", ref))
		n.need(n.to("patch", ref))
		if ref.Kind != kube.CRD {
			n.need(n.to("delete", ref))
		}
		if ref.GVK().Group == rbacv1.GroupName && strings.HasSuffix(ref.Kind, "Role") {
			roles[ref] = kube.As[rbacv1.ClusterRole](o)
			n.addGrant("escalate", ref.Namespace, ref, roles[ref])
		}
	}

	for _, o := range objects {
		if o.GroupVersionKind().Group != rbacv1.GroupName || !strings.HasSuffix(o.GetKind(), "RoleBinding") {
			continue
		}
		bound := kube.As[rbacv1.RoleBinding](o).RoleRef
		role := kube.NewRef(rbacv1.SchemeGroupVersion.WithKind(bound.Kind), "", bound.Name)
		if bound.Kind == "Role" {
			role.Namespace = o.GetNamespace()
		}
		n.addGrant("bind", o.GetNamespace(), role, roles[role])
	}
}

// AddRead adds what reading an object takes or, for a reference with no name, listing all of its kind.
func (n *Needs) AddRead(ref kube.Ref) {
	if ref.Name == "" {
		n.need(n.to("list", ref))
	} else {
		n.need(n.to("get", ref))
	}
}

// addGrant adds what it takes to write a role, or to bind it, in a namespace. role is nil if it is not the package's.
//
// Kubernetes lets an account grant only what it has itself, unless it may use the given verb on the role.
// That verb would let it grant anything, so it is asked for only where the role's rules are not known.
func (n *Needs) addGrant(verb, namespace string, ref kube.Ref, role *rbacv1.ClusterRole) {
	shortcut := n.to(verb, ref)
	shortcut.Namespace = namespace
	if n.has(shortcut) {
		return
	}
	if role == nil || role.AggregationRule != nil {
		n.add(shortcut)
		return
	}
	for _, rule := range role.Rules {
		for _, single := range validation.BreakdownRule(rule) {
			n.need(rightOf(namespace, single))
		}
	}
}

func rightOf(namespace string, single rbacv1.PolicyRule) Right {
	first := func(values []string) string { return cmp.Or(values...) }
	return Right{
		Namespace: namespace,
		Verb:      first(single.Verbs),
		Group:     first(single.APIGroups),
		Resource:  first(single.Resources),
		Name:      first(single.ResourceNames),
		URL:       first(single.NonResourceURLs),
	}
}

// AddPods adds what running probes, and taking a set-up from node to node, takes.
func (n *Needs) AddPods(namespace string) {
	n.need(Right{Namespace: namespace, Verb: "create", Resource: "pods"})
	n.need(Right{Namespace: namespace, Verb: "delete", Resource: "pods"})
}

// AddMigration adds what storing a CRD's objects again takes.
func (n *Needs) AddMigration(crd kube.Ref) {
	status := n.to("patch", crd)
	status.Resource += "/status"
	n.need(status)

	resource, group, _ := strings.Cut(crd.Name, ".")
	n.need(Right{Verb: "patch", Group: group, Resource: resource})
}

// Rules returns the rights by namespace, with those for all under the empty name. None follows from the others.
func (n *Needs) Rules() map[string][]rbacv1.PolicyRule {
	byNamespace := map[string][]Right{}
	broad := n.withWildcards()
	for right := range n.rights {
		if !n.isImplied(right, broad) {
			byNamespace[right.Namespace] = append(byNamespace[right.Namespace], right)
		}
	}
	rules := map[string][]rbacv1.PolicyRule{}
	for namespace, rights := range byNamespace {
		rules[namespace] = merge(rights)
	}
	return rules
}

func (n *Needs) withWildcards() []Right {
	var broad []Right
	for right := range n.rights {
		if strings.Contains(right.Verb+right.Group+right.Resource+right.URL, "*") {
			broad = append(broad, right)
		}
	}
	return broad
}

// isImplied reports whether another of the rights gives this one.
func (n *Needs) isImplied(right Right, broad []Right) bool {
	for _, namespace := range []string{"", right.Namespace} {
		for _, name := range []string{"", right.Name} {
			wider := right
			wider.Namespace = namespace
			wider.Name = name
			if wider != right && n.rights.Has(wider) {
				return true
			}
		}
	}
	return slices.ContainsFunc(broad, func(other Right) bool {
		reaches := other.Namespace == "" || other.Namespace == right.Namespace
		return other != right && reaches && right.IsIn([]rbacv1.PolicyRule{other.Rule()})
	})
}

// merge writes some rights as few rules, in a fixed order.
func merge(rights []Right) []rbacv1.PolicyRule {
	verbs := map[Right][]string{}
	for _, right := range rights {
		verb := right.Verb
		right.Verb = ""
		verbs[right] = append(verbs[right], verb)
	}

	// Rights of the same verbs join, either as the names of one resource, or as the resources of one group.
	joined := map[string]*rbacv1.PolicyRule{}
	for right, list := range verbs {
		slices.Sort(list)
		rule := right.Rule()
		rule.Verbs = list
		key := right.Group + " "
		switch {
		case right.URL != "":
			key = "/"
		case right.Name != "":
			key += right.Resource
		}
		key += " " + strings.Join(list, ",")
		joined[key] = join(joined[key], rule)
	}

	var rules []rbacv1.PolicyRule
	for _, key := range slices.Sorted(maps.Keys(joined)) {
		rules = append(rules, *joined[key])
	}
	return rules
}

func join(rule *rbacv1.PolicyRule, other rbacv1.PolicyRule) *rbacv1.PolicyRule {
	if rule == nil {
		return &other
	}
	union := func(a, b []string) []string { return slices.Compact(slices.Sorted(slices.Values(append(a, b...)))) }
	rule.Resources = union(rule.Resources, other.Resources)
	rule.ResourceNames = union(rule.ResourceNames, other.ResourceNames)
	rule.NonResourceURLs = union(rule.NonResourceURLs, other.NonResourceURLs)
	return rule
}
