package render

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The annotations that OLM gives a ClusterServiceVersion, and its pods.
const (
	TargetsAnnotation    = "olm.targetNamespaces"
	PropertiesAnnotation = "operatorframework.io/properties"
	conditionVariable    = "OPERATOR_CONDITION_NAME"
)

func (r *renderer) addOperator() {
	csv := r.csv
	if csv.Spec.Replaces == csv.Name {
		r.note("%s replaces itself; ignoring that", csv.Name)
		csv.Spec.Replaces = ""
	}
	annotations := merged(csv.Annotations, map[string]string{TargetsAnnotation: strings.Join(r.Targets, ","), "olm.operatorNamespace": r.Owner.Namespace})
	if r.OperatorGroup != "" {
		annotations["olm.operatorGroup"] = r.OperatorGroup
	}
	deployments := map[string]*appsv1.Deployment{}
	for _, spec := range csv.Spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		d := &appsv1.Deployment{ObjectMeta: r.local(spec.Name), Spec: *spec.Spec.DeepCopy()}
		d.Labels, d.Spec.RevisionHistoryLimit, deployments[d.Name] = spec.Label, new(int32(1)), d
		if !r.Plain {
			d.Spec.Template.Annotations = merged(d.Spec.Template.Annotations, annotations)
			setEnv(&d.Spec.Template.Spec, corev1.EnvVar{Name: conditionVariable, Value: csv.Name})
		}
	}
	r.addPermissions()
	r.addWebhooks(deployments)
	r.addAggregatedRoles()
	for _, name := range slices.Sorted(maps.Keys(deployments)) {
		r.configure(deployments[name])
		r.add(deployments[name])
	}
	r.add(&olmv2.OperatorCondition{ObjectMeta: r.local(csv.Name)})
	r.addRecord(annotations)
}

// addRecord adds the ClusterServiceVersion, which here only tells people and tools what is installed.
func (r *renderer) addRecord(annotations map[string]string) {
	type property struct {
		Type  string          `json:"type"`
		Value json.RawMessage `json:"value"`
	}
	var properties []property
	for _, p := range r.Bundle.Properties {
		properties = append(properties, property(p))
	}
	text, err := json.Marshal(map[string][]property{"properties": properties})
	record := &olm.ClusterServiceVersion{ObjectMeta: r.local(r.csv.Name), Spec: r.csv.Spec}
	record.Labels, record.Annotations = r.csv.Labels, merged(annotations, map[string]string{PropertiesAnnotation: string(text)})
	// Its schema requires lists that the Go type leaves out when they are empty.
	strategy := &record.Spec.InstallStrategy.StrategySpec
	strategy.DeploymentSpecs = append([]olm.StrategyDeploymentSpec{}, strategy.DeploymentSpecs...)
	for i := range strategy.DeploymentSpecs {
		dedupe(&strategy.DeploymentSpecs[i].Spec.Template.Spec)
	}
	for _, list := range [][]olm.StrategyDeploymentPermissions{strategy.Permissions, strategy.ClusterPermissions} {
		for i := range list {
			list[i].Rules = append([]rbacv1.PolicyRule{}, list[i].Rules...)
		}
	}
	r.errs = append(r.errs, err)
	r.add(record)
}

func (r *renderer) subject(account string) []rbacv1.Subject {
	return []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.Owner.Namespace, Name: account}}
}

// bind gives an account a role, in a namespace or, if that is empty, in all.
func (r *renderer) bind(account, namespace, name, roleKind, role string) {
	meta, ref := metav1.ObjectMeta{Namespace: namespace, Name: name}, rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: roleKind, Name: role}
	if namespace == "" {
		r.add(&rbacv1.ClusterRoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: r.subject(account)})
	} else {
		r.add(&rbacv1.RoleBinding{ObjectMeta: meta, RoleRef: ref, Subjects: r.subject(account)})
	}
}

// grant is [renderer.bind] for a role of the account's own.
func (r *renderer) grant(account, namespace string, rules []rbacv1.PolicyRule) {
	switch meta := (metav1.ObjectMeta{Namespace: namespace, Name: r.name(account)}); {
	case len(rules) == 0:
	case namespace == "":
		r.add(&rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules})
		r.bind(account, "", meta.Name, "ClusterRole", meta.Name)
	default:
		r.add(&rbacv1.Role{ObjectMeta: meta, Rules: rules})
		r.bind(account, namespace, meta.Name, "Role", meta.Name)
	}
}

func (r *renderer) addAccount(name string) {
	if name != "default" && r.find("ServiceAccount", r.Owner.Namespace, name) < 0 {
		r.add(&corev1.ServiceAccount{ObjectMeta: r.local(name)})
	}
}

func accountOf(name string) string {
	if name == "" {
		return "default"
	}
	return name
}

func (r *renderer) addPermissions() {
	strategy := r.csv.Spec.InstallStrategy.StrategySpec
	watched, everywhere, accounts := map[string][]rbacv1.PolicyRule{}, map[string][]rbacv1.PolicyRule{}, map[string]bool{}
	for _, p := range strategy.Permissions {
		account := accountOf(p.ServiceAccountName)
		watched[account], accounts[account] = append(watched[account], p.Rules...), true
	}
	for _, p := range strategy.ClusterPermissions {
		account := accountOf(p.ServiceAccountName)
		everywhere[account], accounts[account] = append(everywhere[account], p.Rules...), true
	}
	for _, account := range slices.Sorted(maps.Keys(accounts)) {
		r.addAccount(account)
		rules := watched[account]
		if len(r.Targets) == 0 && len(rules) > 0 {
			rules = append(slices.Clip(rules), rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"namespaces"}, Verbs: []string{"get", "list", "watch"}})
			r.grant(account, "", slices.Concat(everywhere[account], rules))
		} else {
			r.grant(account, "", everywhere[account])
		}
		for _, target := range r.Targets {
			r.grant(account, target, watched[account])
		}
		r.grant(account, r.Owner.Namespace, append(slices.Clip(watched[account]), rbacv1.PolicyRule{
			APIGroups: []string{olm.GroupName}, Resources: []string{"operatorconditions"}, ResourceNames: []string{r.csv.Name}, Verbs: []string{"get", "update", "patch"},
		}))
	}
}

// addAggregatedRoles lets those who may view, edit or administer a namespace do the same to the operator's resources.
func (r *renderer) addAggregatedRoles() {
	var owned []rbacv1.PolicyRule
	var crds []string
	for _, crd := range r.csv.Spec.CustomResourceDefinitions.Owned {
		if plural, group, _ := strings.Cut(crd.Name, "."); !slices.Contains(crds, crd.Name) && r.find(kube.CRD, "", crd.Name) >= 0 {
			owned, crds = append(owned, rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{plural}}), append(crds, crd.Name)
		}
	}
	for _, api := range r.csv.Spec.APIServiceDefinitions.Owned {
		owned = append(owned, rbacv1.PolicyRule{APIGroups: []string{api.Group}, Resources: []string{api.Name}})
	}
	for level, verbs := range map[string][]string{"admin": {"*"}, "edit": {"create", "update", "patch", "delete"}, "view": {"get", "list", "watch"}} {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{
			Name: r.name("aggregate-to-" + level), Labels: map[string]string{"rbac.authorization.k8s.io/aggregate-to-" + level: "true"},
		}}
		for _, rule := range owned {
			rule.Verbs = verbs
			role.Rules = append(role.Rules, rule)
		}
		if level == "view" && len(crds) > 0 {
			role.Rules = append(role.Rules, rbacv1.PolicyRule{
				APIGroups: []string{"apiextensions.k8s.io"}, Resources: []string{"customresourcedefinitions"}, ResourceNames: crds, Verbs: []string{"get"},
			})
		}
		if len(owned) > 0 {
			r.add(role)
		}
	}
}
