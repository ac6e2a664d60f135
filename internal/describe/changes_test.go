package describe

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/must"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// withLimits returns a bundle whose kind Book has the field spec.limits.
func withLimits(schema, csvSpec string) *catalog.Bundle {
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: books.%s},
  spec: {group: %[1]s, names: {kind: Book}, versions: [{name: v1, served: true, storage: true, schema: {
    openAPIV3Schema: {properties: {spec: {type: object, properties: {limits: {type: object, %s}}}}}}}]}}`
	group := inlineBundle().ProvidedAPIs()[0].Group
	return inlineBundle(csvWith("", csvSpec), fmt.Sprintf(crd, group, schema))
}

func TestChangesOfNeedsAndMaps(t *testing.T) {
	before := withLimits("x-kubernetes-preserve-unknown-fields: true", "minKubeVersion: 1.25.0")
	after := withLimits("additionalProperties: {type: string}", "minKubeVersion: 1.30.0")
	queue := catalog.PackageRange{PackageName: "queue", VersionRange: ">=2.0.0"}
	after.Properties = append(after.Properties, catalog.NewProperty(catalog.TypePackageRequired, queue))

	got := strings.Join(wire.Map(must.Get(Changes(before, after)), (*catalogv1.Change).GetText), "\n")
	for _, want := range []string{"allows less in spec.limits", "now needs Kubernetes 1.30.0", "now needs queue"} {
		if !strings.Contains(got, want) || strings.Contains(got, "lost") {
			t.Errorf("want %q, and no loss, in:\n%s", want, got)
		}
	}
}

func TestAFieldBelowASummaryIsNotDenied(t *testing.T) {
	b := withLimits("properties: {pages: {type: integer}}", "")
	path := []string{"spec.limits.pages"}
	if _, err := Schema(b, "Book", path); err != nil {
		t.Error(err)
	}
	if _, err := Schema(published(b), "Book", path); !strings.Contains(fmt.Sprint(err), "only the top fields") {
		t.Errorf("got %v", err)
	}
}
