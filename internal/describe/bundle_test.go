package describe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// inlineBundle provides the kind Book, and has some manifests in YAML.
func inlineBundle(manifests ...string) *catalog.Bundle {
	b := catalogtest.Bundle("ledger", "1.0.0", "provides=Book")
	b.Image = ""
	b.Metadata = nil
	for _, text := range manifests {
		b.Manifests = append(b.Manifests, must.Get(catalog.NewManifest(must.Get(yaml.YAMLToJSON([]byte(text))))))
	}
	return b
}

func published(b *catalog.Bundle) *catalog.Bundle {
	return must.Get(bundle.Publish(b, "registry.example/ledger:1"))
}

func described(b *catalog.Bundle) *catalogv1.Bundle {
	return Bundle(&catalog.Package{Name: "ledger"}, b)
}

// csvWith takes members of the install strategy's spec, and then of the ClusterServiceVersion's.
func csvWith(install, spec string) string {
	return fmt.Sprintf(`{apiVersion: operators.coreos.com/v1alpha1, kind: ClusterServiceVersion,
  metadata: {name: ledger.v1.0.0}, spec: {install: {strategy: deployment, spec: {%s}}, %s}}`, install, spec)
}

func granting(key string, rules ...string) string {
	return fmt.Sprintf("%s: [{serviceAccountName: ledger, rules: [%s]}]", key, strings.Join(rules, ", "))
}

func clusterWide(rules ...string) string {
	return csvWith(granting("clusterPermissions", rules...), "")
}

func allow(group, resource, verb string) string {
	return fmt.Sprintf("{apiGroups: [%q], resources: [%q], verbs: [%q]}", group, resource, verb)
}

func rbacObject(kind, metadata, rest string) string {
	return fmt.Sprintf("{apiVersion: rbac.authorization.k8s.io/v1, kind: %s, metadata: {%s}, %s}", kind, metadata, rest)
}

func binding(kind, role, subject string) string {
	rest := fmt.Sprintf("roleRef: {kind: ClusterRole, name: %s}, subjects: [%s]", role, subject)
	return rbacObject(kind, "name: "+role, rest)
}

func expectLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if difference := cmp.Diff(strings.Join(want, "\n"), strings.Join(got, "\n")); difference != "" {
		t.Errorf("-want +got:\n%s", difference)
	}
}

func TestRisks(t *testing.T) {
	const (
		account       = "{kind: ServiceAccount, name: ledger}"
		everywhere    = "installModes: [{type: AllNamespaces, supported: true}]"
		privilegedPod = "deployments: [{name: a, spec: {template: {spec: {hostPID: true}}}}]"
	)
	readSecrets := allow("", "secrets", "get")
	for name, c := range map[string]struct{ manifests, want []string }{
		"its own kinds": {[]string{clusterWide(allow("example.com", "*", "*"))}, nil},
		"a named Secret": {[]string{csvWith(granting("clusterPermissions",
			`{apiGroups: [""], resources: [secrets], resourceNames: [own], verbs: [get]}`), "")},
			[]string{"medium reads Secrets (only by name), across the cluster"}},
		"ways to more": {
			[]string{clusterWide(
				allow("operators.coreos.com", "subscriptions", "create"),
				allow("", "*/exec", "create"),
				allow("", "namespaces", "delete"),
			)},
			[]string{
				"critical installs operators, which equals cluster-admin, across the cluster",
				"high runs commands in pods, across the cluster",
				"medium deletes namespaces, volumes or machines, across the cluster",
			},
		},
		"subresources of every resource": {
			[]string{clusterWide(allow("", "*/token", "create"), allow("certificates.k8s.io", "*/approval", "update"))},
			[]string{
				"high makes tokens for service accounts, across the cluster",
				"high approves certificates, across the cluster",
			},
		},
		"a webhook on another's kind in its own group": {
			[]string{csvWith("", `webhookdefinitions: [{generateName: near, type: MutatingAdmissionWebhook,
  failurePolicy: Ignore, rules: [{apiGroups: [example.com], resources: [books/status, vaults]}]}]`)},
			[]string{"high has a webhook that can change books/status, vaults (example.com)"},
		},
		"much of its nodes": {
			[]string{csvWith(`deployments: [{name: a, spec: {template: {spec: {containers: [
  {name: a, securityContext: {capabilities: {add: [A, B, C, D, E, F, SYS_ADMIN]}}}]}}}}]`, "")},
			[]string{"high has, on its nodes: the capability A, the capability B, the capability C, " +
				"the capability D, the capability E, the capability F, the capability SYS_ADMIN"},
		},
		"pods where it watches": {
			[]string{csvWith(granting("permissions", allow("apps", "deployments", "create")), "")},
			[]string{"medium runs pods under any service account, in the namespaces that it watches"},
		},
		"the worst comes first": {
			[]string{clusterWide(allow("", "nodes", "patch"), allow("", "users", "impersonate"))},
			[]string{"critical can act as others, across the cluster", "medium changes nodes, across the cluster"},
		},
		"every core resource": {
			[]string{clusterWide(allow("", "*", "*"))},
			[]string{"critical can do anything to every core resource, such as Secrets, pods and nodes, " +
				"across the cluster"},
		},
		"reading everything is not writing": {
			[]string{clusterWide(allow("*", "*", "list"))},
			[]string{
				"high reads every resource of every API, across the cluster",
				"high reads Secrets, across the cluster",
			},
		},
		"confined access": {
			[]string{csvWith(granting("permissions", readSecrets), "")},
			[]string{"medium reads Secrets, in the namespaces that it watches"},
		},
		"access that follows the operator everywhere": {
			[]string{csvWith(granting("permissions", readSecrets), everywhere)},
			[]string{"high reads Secrets, in the namespaces that it watches (by default, all)"},
		},
		"a key in the wrong case": {
			[]string{csvWith(granting("clusterpermissions", readSecrets), "")},
			[]string{"high reads Secrets, across the cluster"},
		},
		"cluster-admin says it all, but not for others": {
			[]string{
				clusterWide(readSecrets),
				binding("ClusterRoleBinding", "cluster-admin", account),
				binding("RoleBinding", "edit", "{kind: Group, name: system:authenticated}"),
			},
			[]string{
				"critical can do anything to every resource, across the cluster, by the role cluster-admin",
				"high the group system:authenticated changes most resources, Secrets too, and acts as service " +
					"accounts, in its own namespace, by the role edit",
			},
		},
		"a role that nobody has": {
			[]string{csvWith("", ""), rbacObject("ClusterRole", "name: spare", "rules: ["+readSecrets+"]")}, nil,
		},
		"a role from elsewhere": {
			[]string{csvWith("", ""), binding("ClusterRoleBinding", "theirs", account)},
			[]string{"medium has the role theirs, whose rules are unknown, across the cluster"},
		},
		"aggregation into a built-in role": {
			[]string{csvWith("", ""), rbacObject("ClusterRole",
				`name: more, labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}`,
				"rules: ["+readSecrets+"]")},
			[]string{"medium whoever has the role view reads Secrets, wherever they have that"},
		},
		"aggregation into its own role": {
			[]string{
				csvWith("", ""),
				rbacObject("ClusterRole", "name: whole",
					"aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}"),
				rbacObject("ClusterRole", "name: part, labels: {a: b}", "rules: ["+readSecrets+"]"),
				binding("ClusterRoleBinding", "whole", account),
			},
			[]string{
				"high reads Secrets, across the cluster",
				"medium whoever has the role whole reads Secrets, wherever they have that",
				"medium has the role whole, which other roles can add to, across the cluster",
			},
		},
		"nodes and webhooks": {
			[]string{csvWith(privilegedPod, `webhookdefinitions: [
  {generateName: own, type: MutatingAdmissionWebhook, rules: [{apiGroups: [example.com], resources: [books]}]},
  {generateName: pods, type: MutatingAdmissionWebhook, rules: [{apiGroups: [""], resources: [pods]}]}]`)},
			[]string{
				"high has, on its nodes: hostPID",
				"high has a webhook that can change pods (core)",
				"medium has a webhook that, while it is down, blocks requests for pods (core)",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := inlineBundle(c.manifests...)
			line := func(r *catalogv1.Risk) string { return SeverityName(r.GetSeverity()) + " " + r.GetText() }
			expectLines(t, wire.Map(described(b).GetRisks(), line), c.want...)
			expectLines(t, wire.Map(described(published(b)).GetRisks(), line), c.want...)
		})
	}
}

func TestASummaryKeepsNoSecretAndDamageHidesNothing(t *testing.T) {
	b := published(inlineBundle(
		csvWith(`deployments: [{name: a, spec: {template: {spec:
  {containers: [{env: [{name: A, value: hunter2}]}]}}}}]`, ""),
		"{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {password: hunter2}}",
	))
	abridged, _ := bundle.FromSummary(b)
	for _, m := range abridged.Manifests {
		if text := string(must.Get(m.JSON())); strings.Contains(text, "hunter2") {
			t.Errorf("the summary has %s", text)
		}
	}
	if len(abridged.Manifests) != 2 || Unknown(described(b)) != "" {
		t.Errorf("the summary has %d objects, and says %q", len(abridged.Manifests), Unknown(described(b)))
	}

	for _, damage := range [][2]string{
		{`"size":`, `"size":9`},
		{`"size":`, `"size":99999999`},
		{`"zstd":"`, `"zstd":"AAAA`},
	} {
		damaged := *b
		damaged.Metadata = []byte(strings.Replace(string(b.Metadata), damage[0], damage[1], 1))
		if !strings.Contains(Unknown(described(&damaged)), "unknown") {
			t.Errorf("with %s, the summary is still believed", damage[1])
		}
	}
}

const bookCRD = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: tomes.example.com},
  spec: {group: example.com, scope: Cluster, names: {kind: Book, plural: tomes, shortNames: [bk]}, versions: [
    {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
      kind: {type: string},
      spec: {type: object, required: [binding, pages], properties: {
        binding: {type: string, enum: [hard, soft], description: "Its cover. Choose well."},
        pages: {type: array, items: {type: object, properties: {%s: {type: integer, default: 1}}}}}}}}}}]}}`

func TestSchemas(t *testing.T) {
	b := inlineBundle(csvWith("", ""), fmt.Sprintf(bookCRD, "number"))
	lines := func(b *catalog.Bundle, kind string, path ...string) []string {
		schema, err := Schema(b, kind, path)
		if err != nil {
			return []string{err.Error()}
		}
		return wire.Map(schema.GetFields(), func(f *catalogv1.Field) string {
			return fmt.Sprintf("%s %s %t %t %s%s%s",
				f.Path, f.Type, f.Required, f.HasFields, strings.Join(f.Choices, "|"), f.DefaultValue, f.Description)
		})
	}
	expectLines(t, lines(b, "book"),
		"[spec] object false true ",
		`[spec binding] string true false "hard"|"soft"Its cover. Choose well.`,
		"[spec pages] []object true true ")
	expectLines(t, lines(published(b), "example.com/Book"),
		"[spec] object false true ",
		`[spec binding] string true false "hard"|"soft"Its cover.`,
		"[spec pages] []object true false ")
	expectLines(t, lines(b, "Book", "spec", "pages"), "[spec pages number] integer false false 1")
	expectLines(t, lines(b, "Book", "spec", "page"), `kind "Book", field "spec.page" not found; did you mean "pages"?`)
	expectLines(t, lines(b, "Boot"), `bundle "ledger.v1.0.0", kind "Boot" not found; did you mean "Book"?`)

	expectLines(t, []string{must.Get(Schema(b, "Book", nil)).GetSkeleton()},
		"apiVersion: example.com/v1\nkind: Book\nmetadata:\n  name: example\nspec:\n  binding: hard\n  pages: []\n")
	names := kindRecords(published(b), b.ProvidedAPIs())[0]
	expectLines(t, append(names.GetShortNames(), names.GetPlural()), "bk", "tomes")
}

func TestASkeletonCanBeApplied(t *testing.T) {
	b := inlineBundle(csvWith("", ""), `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: books.example.com}, spec: {group: example.com, names: {kind: Book}, versions: [
    {name: v1, storage: true, served: false},
    {name: v2, served: true, schema: {openAPIV3Schema: {properties: {
      spec: {type: object, default: {}, required: [title], properties: {title: {type: string}}}}}}}]}}`)
	for _, form := range []*catalog.Bundle{b, published(b)} {
		expectLines(t, []string{must.Get(Schema(form, "Book", nil)).GetSkeleton()},
			"apiVersion: example.com/v2\nkind: Book\nmetadata:\n  name: example\nspec:\n  title: \"\"\n")
	}
}

func TestChangesSayWhatWasNotCompared(t *testing.T) {
	before := inlineBundle(csvWith("", ""), fmt.Sprintf(bookCRD, "number"))
	after := inlineBundle(clusterWide(allow("", "pods", "get")), fmt.Sprintf(bookCRD, "folio"))
	lines := func(before, after *catalog.Bundle) []string {
		return wire.Map(must.Get(Changes(before, after)), (*catalogv1.Change).GetText)
	}
	const gain = "gains, in the whole cluster: get on pods"
	const abridged = "of each CRD's schema, the catalog has only the top fields, without their limits"
	expectLines(t, lines(before, after), gain,
		"tomes.example.com v1 removes spec.pages[].number, whose stored values are lost",
		"tomes.example.com v1 adds spec.pages[].folio")
	expectLines(t, lines(published(before), published(after)), gain, abridged)
	expectLines(t, lines(before, published(after)), gain, abridged)
	expectLines(t, lines(published(before), after), gain, abridged)
	expectLines(t, lines(catalogtest.Bundle("ledger", "0.9.0"), after),
		"permissions, CRDs and webhooks were not compared, since the catalog lacks the manifests")
}

func TestExamples(t *testing.T) {
	for annotation, want := range map[string]string{
		`[{"apiVersion": "a.io\/v1", "kind": "A", "on": "yes"}]`: "apiVersion: a.io/v1\nkind: A\n\"on\": \"yes\"\n",
		`{"kind": "A", "face": "\ud83d\ude00"}`:                  "face: \"\\U0001F600\"\nkind: A\n",
		"- kind: A\n- 3\n- {}\n- kind: B":                        "kind: A\nkind: B\n",
		`[{"kind": "A"`:                                          "",
		"":                                                       "",
	} {
		expectLines(t, []string{strings.Join(wire.Map(examples(annotation), (*catalogv1.Example).GetYaml), "")}, want)
	}
}

func TestSynopses(t *testing.T) {
	for markdown, want := range map[string]string{
		"# Title\n[![badge](a.svg)](b)\n\nRuns [it](c), **very**\n`fast`.\n\nMore.": "Runs it, very fast.",

		"  * A &amp; B<br>snake_case_name 2 \\* 3": "A & B snake_case_name 2 * 3",
		"## Only a heading":                        "",
		strings.Repeat("語", 100):                   strings.Repeat("語", 80) + "…",
	} {
		expectLines(t, []string{synopsis(markdown)}, want)
	}
}
