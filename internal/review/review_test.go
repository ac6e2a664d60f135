package review_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/review"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestNewAccess(t *testing.T) {
	const getPods = `{apiGroups: [""], resources: [pods], verbs: [get]}`
	tests := map[string]struct{ before, after, want string }{
		"the same": {before: getPods, after: getPods},
		"less":     {before: `{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}`, after: getPods},
		"another verb and resource": {
			before: getPods,
			after:  `{apiGroups: [""], resources: [pods, secrets, nodes], verbs: [get, list]}`,
			want:   "get, list on secrets, nodes\nlist on pods",
		},
		"another group": {
			before: getPods,
			after:  `{apiGroups: [metrics.k8s.io], resources: [pods], verbs: [get]}`,
			want:   "get on pods.metrics.k8s.io",
		},
		"a wildcard": {
			before: getPods,
			after:  `{apiGroups: [""], resources: [pods], verbs: ["*"]}`,
			want:   "* on pods",
		},
		"no longer by name": {
			before: `{apiGroups: [""], resources: [pods], resourceNames: [one], verbs: [get]}`,
			after:  getPods,
			want:   "get on pods",
		},
		"by name": {
			after: `{apiGroups: [""], resources: [pods], resourceNames: [one], verbs: [get]}`,
			want:  "get on pods (only one)",
		},
		"a URL": {
			before: `{nonResourceURLs: [/healthz], verbs: [get]}`,
			after:  `{nonResourceURLs: [/healthz, /metrics], verbs: [get]}`,
			want:   "get on /metrics",
		},
		"the operator's own condition": {
			after: `{apiGroups: [operators.coreos.com], resources: [operatorconditions],
  resourceNames: [ledger.v2], verbs: [update]}`,
		},
		"another operator's condition": {
			after: `{apiGroups: [operators.coreos.com], resources: [operatorconditions],
  resourceNames: [vault.v1], verbs: [update]}`,
			want: "update on operatorconditions.operators.coreos.com (only vault.v1)",
		},
		"more than an operator needs of a condition": {
			after: `{apiGroups: ["*"], resources: [operatorconditions], resourceNames: [ledger.v2], verbs: [update]}`,
			want:  "update on operatorconditions.* (only ledger.v2)",
		},
		"every operator's condition": {
			after: `{apiGroups: [operators.coreos.com], resources: [operatorconditions], verbs: [update]}`,
			want:  "update on operatorconditions.operators.coreos.com",
		},
	}
	rules := func(text string) (rules []rbacv1.PolicyRule) {
		must.Do(yaml.Unmarshal([]byte("["+text+"]"), &rules))
		return rules
	}
	for name, test := range tests {
		got := strings.Join(review.NewAccess(rules(test.before), rules(test.after), "ledger.v2"), "\n")
		if got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func read(t *testing.T, o catalogtest.Operator) *catalog.Bundle {
	b, findings := new(bundle.Reader).Read(os.DirFS(o.Bundle().Write(t, t.TempDir())), "bundle")
	if err := findings.Err(); err != nil {
		t.Fatal(err)
	}
	return b.Inline
}

func TestCompare(t *testing.T) {
	const (
		crdFile = "manifests/crd.yaml"
		binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: all},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, name: ledger}]}`
		webhook = `  webhookdefinitions:
    - {type: ValidatingAdmissionWebhook, generateName: check.example.com, failurePolicy: Ignore,
       rules: [{apiGroups: [apps], resources: [deployments], operations: [CREATE]}]}
`
	)
	crd := catalogtest.CRD("shop", "v1")
	base := catalogtest.Operator{Package: "ledger", Version: "1.0.0", Spec: webhook}.With(crdFile, crd)
	withField := func(field string) catalogtest.Operator {
		return base.With(crdFile, strings.Replace(crd, "colour: {type: string}", field, 1))
	}

	for _, c := range []struct {
		after catalogtest.Operator
		want  string
	}{
		{base, ""},
		{
			base.Edited(`apiGroups: [""], resources: [configmaps]`, `apiGroups: ["*"], resources: ["*"]`),
			"! gains, in the namespaces that it watches: get on *.*",
		},
		{base.Edited(" permissions:", " clusterPermissions:"), "! gains, in the whole cluster: get on configmaps"},
		{base.With("manifests/all.yaml", binding), "! gains, in the whole cluster: the role cluster-admin"},
		{base.Edited("verbs: [get]", "verbs: []"), "loses, in the namespaces that it watches: get on configmaps"},
		{base.Edited("ledger:1.0.0", "ledger:1.0.1"), "registry.example/ledger:1.0.0 -> registry.example/ledger:1.0.1"},
		{
			base.Edited("Ignore", "Fail"),
			"! the validating webhook check.example.com is now for CREATE of deployments.apps (failure policy Fail), " +
				"and was for CREATE of deployments.apps (failure policy Ignore)",
		},
		{
			base.Edited("webhookdefinitions:", `webhookdefinitions:
    - {type: ValidatingAdmissionWebhook, generateName: check.example.com,
       rules: [{apiGroups: [""], resources: [secrets], operations: [UPDATE]}]}`),
			"! the validating webhook check.example.com is now for CREATE of deployments.apps " +
				"(failure policy Ignore) and for UPDATE of secrets (failure policy Fail), " +
				"and was for CREATE of deployments.apps (failure policy Ignore)",
		},
		{
			withField("shade: {type: string}"),
			"! items.shop.example.com v1 removes colour, whose stored values are lost\n" +
				"items.shop.example.com v1 adds shade",
		},
		{
			withField("colour: {type: object}"),
			"! items.shop.example.com v1 changes the type of colour (string to object)",
		},
		{withField("colour: {type: string, enum: [red]}"), "! items.shop.example.com v1 allows less in colour"},
		{withField("colour: {type: string, description: Any.}"), ""},
		{
			withField("colour: {type: string, default: red}"),
			"! items.shop.example.com v1 changes the default of colour",
		},
		{
			base.Edited("failurePolicy: Ignore,", "failurePolicy: Ignore, objectSelector: {matchLabels: {a: b}},"),
			"! the validating webhook check.example.com is now for CREATE of deployments.apps; on objects with a=b " +
				"(failure policy Ignore), and was for CREATE of deployments.apps (failure policy Ignore)",
		},
		{
			base.With(crdFile, catalogtest.CRD("shop", "v1 required: [colour]")),
			"! items.shop.example.com v1 now requires colour",
		},
		{
			base.With(crdFile, catalogtest.CRD("shop", "v2")),
			"! items.shop.example.com drops the version v1\nitems.shop.example.com adds the version v2\n" +
				"! items.shop.example.com stores its objects as v2, which an older version may not read",
		},
	} {
		var lines []string
		for _, impact := range review.Compare(read(t, base), read(t, c.after)) {
			if impact.Caution {
				impact.Text = "! " + impact.Text
			}
			lines = append(lines, impact.Text)
		}
		if difference := cmp.Diff(c.want, strings.Join(lines, "\n")); difference != "" {
			t.Errorf("-want +got:\n%s", difference)
		}
	}
}

func TestAccessThatReachesSomebodyNewIsACaution(t *testing.T) {
	const (
		role = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: nodes, labels: {%s}},
  rules: [{apiGroups: [""], resources: [nodes], verbs: ["*"]}]}`
		binding = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: nodes},
  roleRef: {kind: ClusterRole, name: nodes}, subjects: [{kind: %s, name: %s}]}`
		daemon = `{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: agent},
  spec: {template: {spec: {hostPID: true}}}}`
		cronJob = `{apiVersion: batch/v1, kind: CronJob, metadata: {name: agent},
  spec: {jobTemplate: {spec: {template: {spec: {hostPID: true, terminationGracePeriodSeconds: 5}}}}}}`
		pod   = `{apiVersion: v1, kind: Pod, metadata: {name: agent}, spec: {hostPID: true}}`
		nodes = " gains, in the whole cluster: * on nodes"
	)
	ledger := catalogtest.Operator{Package: "ledger", Version: "1.0.0"}
	unbound := ledger.With("manifests/role.yaml", fmt.Sprintf(role, ""))
	boundTo := func(kind, name string) catalogtest.Operator {
		return unbound.With("manifests/binding.yaml", fmt.Sprintf(binding, kind, name))
	}
	own := boundTo("ServiceAccount", "helper")
	const toView = `rbac.authorization.k8s.io/aggregate-to-view: "true"`
	aggregated := ledger.With("manifests/role.yaml", fmt.Sprintf(role, toView))
	const selecting = "aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules:"
	aggregating := own.With("manifests/role.yaml", strings.Replace(fmt.Sprintf(role, ""), "rules:", selecting, 1))
	inShop := boundTo("ServiceAccount", "helper, namespace: shop")
	withCondition := func(name string) catalogtest.Operator {
		return ledger.Edited(`apiGroups: [""], resources: [configmaps]`,
			"apiGroups: [operators.coreos.com], resources: [operatorconditions], resourceNames: ["+name+"]")
	}

	for _, c := range []struct {
		before, after catalogtest.Operator
		want          string
	}{
		{unbound, own, "the account helper" + nodes},
		{unbound, aggregated, "whoever has the role view" + nodes},
		{own, boundTo("Group", "everyone"), "the group everyone" + nodes},
		{own, boundTo("ServiceAccount", "default"), "the account default" + nodes},
		{own, boundTo("ServiceAccount", "renamed"), ""},
		{own, own.With("manifests/agent.yaml", daemon), "gains, on its nodes: hostPID"},
		{own, own.With("manifests/agent.yaml", cronJob), "gains, on its nodes: hostPID"},
		{own, own.With("manifests/agent.yaml", pod), "gains, on its nodes: hostPID"},
		{own, aggregating, "gains, in the whole cluster: the rules of every ClusterRole labelled a=b"},
		{
			inShop, boundTo("ServiceAccount", "helper, namespace: tenant"),
			"the account helper of the namespace tenant" + nodes,
		},
		{inShop, boundTo("ServiceAccount", "renamed, namespace: shop"), ""},
		{ledger, withCondition("ledger.v1.0.0"), ""},
		{
			ledger, withCondition("other.v1"),
			"gains, in the namespaces that it watches: get on operatorconditions.operators.coreos.com (only other.v1)",
		},
	} {
		var cautions []string
		for _, impact := range review.Compare(read(t, c.before), read(t, c.after)) {
			if impact.Caution {
				cautions = append(cautions, impact.Text)
			}
		}
		if got := strings.Join(cautions, "\n"); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

func TestNeitherAnOlderVersionNorAnotherFormIsARelease(t *testing.T) {
	inline := read(t, catalogtest.Operator{Package: "ledger", Version: "2.0.0"})
	older := read(t, catalogtest.Operator{Package: "ledger", Version: "1.0.0"})
	catalogOf := func(bundles ...*catalog.Bundle) *catalog.Catalog {
		return catalog.New([]*catalog.Package{{Name: "ledger", Bundles: bundles}})
	}
	before := catalogOf(bundle.PublishWithObjects(inline, "registry.example/ledger:2"))
	after := catalogOf(older, must.Get(bundle.Publish(inline, "registry.example/ledger:2")))

	asItIs := func(_ context.Context, b *catalog.Bundle) (*catalog.Bundle, error) { return b, nil }
	for _, release := range must.Get(review.Releases(t.Context(), before, after, asItIs)) {
		t.Errorf("got %s: %v", release.Title(), release.Impacts)
	}
}

func TestASummaryHasTheHostAccessOfEveryKindOfWorkload(t *testing.T) {
	const pod = "{hostPID: true}"
	for kind, spec := range map[string]string{
		"Pod":        pod,
		"ReplicaSet": "{template: {spec: " + pod + "}}",
		"CronJob":    "{jobTemplate: {spec: {template: {spec: " + pod + "}}}}",
	} {
		object := must.Get(yaml.YAMLToJSON(fmt.Appendf(nil, "{apiVersion: v1, kind: %s, spec: %s}", kind, spec)))
		inline := &catalog.Bundle{Manifests: []catalog.Manifest{must.Get(catalog.NewManifest(object))}}
		if access := review.Read(must.Get(bundle.Abridge(inline))).HostAccess(); access.Len() != 1 {
			t.Errorf("a %s takes %v", kind, access)
		}
	}
}
