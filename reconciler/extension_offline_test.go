package reconciler_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestExtensionsWithNoCluster(t *testing.T) {
	t.Parallel()
	content := build(t, catalogtest.Tree(t,
		operator{Package: "ledger", Version: "1.0.0", Files: needing("queue", ">=1.0.0")},
		operator{Package: "queue", Version: "1.0.0"},
	))
	declared := &reconciler.Declared{}
	const selector = "selector: {matchLabels: {tier: gold}}"
	wanted := clustertest.Extension("ledger", "shop", selector, inline("watchNamespace: shop"))
	gold := `{apiVersion: olm.operatorframework.io/v1, kind: ClusterCatalog, metadata: {name: b, labels: {tier: gold}},
  spec: {priority: 1, source: {type: Image, image: {ref: "registry.example/b:1"}}}}`
	must.Do(declared.Read("input.yaml", []byte(wanted+"\n---\n"+gold), "ignored").Err())

	index := resolver.NewIndex(content)
	catalogs := []resolver.Catalog{
		{Name: resolver.Name{Name: "a"}, Index: index},
		{Name: resolver.Name{Name: "b"}, Index: index},
	}
	result := must.Get(resolver.Settle(t.Context(), declared.Request(catalogs, resolver.Cluster{})))
	expect(t, declared.Lock(result), `^\[\]$`)
	expect(t, string(must.Get(yaml.Marshal(declared.LockExtensions(result)))),
		`(?s)name: ledger\n.*watchNamespace: shop.*metadata.name: b\n\s+version: 1.0.0`,
		`(?s)name: queue\n\s+spec:\s+namespace: shop.*metadata.name: b\n\s+version: 1.0.0`)

	server := must.Get(client.Dial(servertest.Serve(t, content).Address))
	defer server.Close()
	offline := reconciler.Offline{Catalogs: map[string]*client.Client{"b": server}}
	exported := must.Get(offline.Export(t.Context(), declared))
	expect(t, string(must.Get(yaml.Marshal(exported.Objects))),
		`(?s)olm.targetNamespaces: ""\n.*/queue:1.0.0.*olm.targetNamespaces: shop\n.*/ledger:1.0.0`)

	for text, want := range map[string]string{
		clustertest.Extension("a", "shop", "channel: stable", ""):     `yaml:1.*unknown key "\S+channel"`,
		clustertest.Extension("a", `""`, "", ""):                      "lacks a namespace or a package",
		clustertest.Extension("a", "shop", "", inline("replicas: 2")): `unknown field "replicas"`,
	} {
		expect(t, new(reconciler.Declared).Read("input.yaml", []byte(text), "").Err(), want)
	}
}

func TestALockedDependencyInheritsFromItsDependents(t *testing.T) {
	t.Parallel()
	index := resolver.NewIndex(build(t, catalogtest.Tree(t,
		operator{Package: "ledger", Version: "1.0.0", Files: needing("queue", ">=1.0.0")},
		operator{Package: "queue", Version: "1.0.0", Files: needing("disk", ">=1.0.0")},
		operator{Package: "disk", Version: "1.0.0"},
	)))
	const spec = "serviceAccount: {name: installer}, installPlanApproval: Manual, upgrade: {minAge: 7d}"
	declared := &reconciler.Declared{}
	must.Do(declared.Read("input.yaml", []byte(clustertest.Extension("ledger", "shop", "", spec)), "").Err())

	catalogs := []resolver.Catalog{{Name: resolver.Name{Name: "a"}, Index: index}}
	result := must.Get(resolver.Settle(t.Context(), declared.Request(catalogs, resolver.Cluster{})))
	locked := declared.LockExtensions(result)
	expect(t, len(locked), "^3$")
	for _, extension := range locked {
		expect(t, string(must.Get(yaml.Marshal(extension.Spec))), "name: installer", "Approval: Manual", "minAge: 7d")
	}
}
