//go:build compat

package compat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// olmv1CRDs returns OLM v1's experimental ClusterCatalog and ClusterExtension.
func olmv1CRDs(t *testing.T) string {
	pattern := filepath.Join(os.Getenv("CHANDLER_OLMV1"), "helm/olmv1/base/*/crd/experimental/*_cluster[ce]*.yaml")
	files := must.Get(filepath.Glob(pattern))
	if len(files) != 2 {
		t.Fatalf("%s matches %v; run this with make compat", pattern, files)
	}
	return string(must.Get(os.ReadFile(files[0]))) + "\n---\n" + string(must.Get(os.ReadFile(files[1])))
}

func TestCRDsExtendOLMv1s(t *testing.T) {
	t.Parallel()
	breaks := crdBreaks(parseCRDs(olmv1CRDs(t)), parseCRDs(crdManifests(t, fixture.Chandler(t))))
	// Rules that are worded differently cannot be compared, so the next test tries them.
	isRule := regexp.MustCompile(`new rule|pattern changed`).MatchString
	expectCompatible(t, slices.DeleteFunc(breaks, isRule))
}

func TestCRDsJudgeAsOLMv1sDo(t *testing.T) {
	t.Parallel()
	const group, otherGroup = "olm.operatorframework.io", "upstream.example.com"
	c, _ := clustertest.Start(t)
	c.Apply(strings.ReplaceAll(olmv1CRDs(t), group, otherGroup))
	for _, plural := range []string{"clustercatalogs", "clusterextensions"} {
		c.Await("customresourcedefinition/"+plural+"."+otherGroup, clustertest.Condition("Established"), "^True")
	}

	catalog := func(image string) string { return clustertest.ClusterCatalog("a", image, "") }
	polled := func(image, minutes string) string {
		return strings.Replace(catalog(image), "ref:", "pollIntervalMinutes: "+minutes+", ref:", 1)
	}
	extension := func(filter, spec string) string { return clustertest.Extension("a", "shop", filter, spec) }
	digest := "@sha256:" + strings.Repeat("a", 64)

	for text, isValid := range map[string]bool{
		polled("registry.example/shop/catalog:latest", "15"): true,
		catalog("localhost:5000/catalog" + digest):           true,
		catalog("registry.example/catalog:1" + digest):       true,
		catalog("catalog:latest"):                            false,
		catalog("registry.example:5000/catalog"):             false,
		polled("registry.example/catalog"+digest, "15"):      false,
		polled("registry.example/catalog:1", "0"):            false,

		clustertest.ClusterCatalog("a", "a.example/b:1", "priority: -2147483648"):  true,
		clustertest.ClusterCatalog("a", "a.example/b:1", "priority: 2147483648"):   false,
		clustertest.ClusterCatalog("a", "a.example/b:1", "availabilityMode: Away"): false,

		extension(`channels: [stable], version: ">=1.4, <2", selector: {matchLabels: {a: b}}`, ""): true,
		extension("", "config: {configType: Inline, inline: {watchNamespace: a}}"):                 true,
		extension("", "serviceAccount: {name: installer}, progressDeadlineMinutes: 10"):            true,
		extension("", "install: {preflight: {crdUpgradeSafety: {enforcement: None}}}"):             true,
		extension("", "progressDeadlineMinutes: 9"):                                                false,
		extension("", "config: {configType: Inline}"):                                              false,
		extension("upgradeConstraintPolicy: Any", ""):                                              false,
		extension("version: '"+strings.Repeat("1 ", 33)+"'", ""):                                   false,
		clustertest.Extension("a", "Shop", "", ""):                                                 false,
		strings.Replace(extension("", ""), "packageName: a", "packageName: A_", 1):                 false,
	} {
		for _, text := range []string{text, strings.Replace(text, group, otherGroup, 1)} {
			err := controlplane.Apply(t.Context(), client.NewDryRunClient(c.Client), "", text)
			if (err == nil) != isValid {
				t.Errorf("%s: got %v, want valid to be %t", text, err, isValid)
			}
		}
	}

	c.Apply(extension("", ""))
	for _, changed := range []string{
		clustertest.Extension("a", "other", "", ""),
		strings.Replace(extension("", ""), "packageName: a", "packageName: b", 1),
	} {
		if err := controlplane.Apply(t.Context(), c.Client, "", changed); err == nil {
			t.Errorf("an immutable field was changed by %s", changed)
		}
	}
}
