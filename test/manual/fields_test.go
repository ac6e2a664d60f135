package manual

import (
	"bytes"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/reference"
	"github.com/chandler-dev/chandler/reconciler"
)

type schema = apiextensionsv1.JSONSchemaProps

// kinds are those that people write, and that Chandler has added to.
var kinds = []string{"Subscription", "CatalogSource", "ClusterExtension", "ClusterCatalog"}

// undivided matches the fields whose parts are not listed, since those are Kubernetes's or OLM's.
var undivided = []string{
	"spec.config.*",
	"spec.grpcPodConfig.*",
	"spec.icon",
	"spec.source.catalog.selector",
	"status.activeRevisions",
	"status.catalogHealth",
	"status.conditions",
	"status.configMapReference",
	"status.connectionState",
	"status.install*",
	"status.registryService",
	"status.resolvedSource",
}

func TestReferenceOfFields(t *testing.T) {
	page := reference.NewPage("Fields", "the CRDs in reconciler/internal/manifests")
	page.Paragraph("`kubectl explain` prints the same descriptions. OperatorGroup, InstallPlan, ClusterServiceVersion",
		"and OperatorCondition have OLM's schemas unchanged, and [the concepts](../concepts.md) say what they are for.")

	crds := crdsByKind()
	for _, kind := range kinds {
		spec := crds[kind].Spec
		version := spec.Versions[0]
		page.Paragraph("## " + kind)
		page.Paragraph(fmt.Sprintf("Its `apiVersion` is `%s/%s`, and its scope is `%s`.",
			spec.Group, version.Name, spec.Scope))
		for _, part := range []string{"spec", "status"} {
			page.Paragraph("### " + kind + " " + part)
			page.Table("Field", "Type", "Meaning")
			describeFields(t, page, part, version.Schema.OpenAPIV3Schema.Properties[part])
		}
	}
	checkPage(t, page, "fields.md")
}

// crdsByKind returns the CRDs as chandler manifests prints them.
func crdsByKind() map[string]apiextensionsv1.CustomResourceDefinition {
	var manifests bytes.Buffer
	must.Do(reconciler.WriteManifests(&manifests, reconciler.Installation{}))

	crds := map[string]apiextensionsv1.CustomResourceDefinition{}
	for document := range bytes.SplitSeq(manifests.Bytes(), []byte("\n---\n")) {
		var crd apiextensionsv1.CustomResourceDefinition
		must.Do(yaml.Unmarshal(document, &crd))
		crds[crd.Spec.Names.Kind] = crd
	}
	return crds
}

// describeFields adds a row for each field below a parent.
func describeFields(t *testing.T, page *reference.Page, parentPath string, parent schema) {
	if parent.Items != nil {
		describeFields(t, page, parentPath+"[]", *parent.Items.Schema)
		return
	}
	for _, name := range slices.Sorted(maps.Keys(parent.Properties)) {
		field := parent.Properties[name]
		fieldPath := parentPath + "." + name
		if field.Description == "" {
			t.Errorf("the field %s has no description", fieldPath)
		}

		fieldType := typeOf(field)
		if slices.Contains(parent.Required, name) {
			fieldType += ", required"
		}
		if field.Default != nil {
			fieldType += ", by default " + literal(*field.Default)
		}
		_, withinPart, _ := strings.Cut(fieldPath, ".")
		page.Row(reference.Code(withinPart), fieldType, reference.Plain(field.Description))

		matches := func(pattern string) bool { return must.Get(path.Match(pattern, fieldPath)) }
		if !slices.ContainsFunc(undivided, matches) {
			describeFields(t, page, fieldPath, field)
		}
	}
}

func typeOf(field schema) string {
	switch {
	case len(field.Enum) > 0:
		var choices []string
		for _, choice := range field.Enum {
			choices = append(choices, literal(choice))
		}
		return strings.Join(choices, " or ")
	case field.Items != nil:
		return "list of " + typeOf(*field.Items.Schema) + "s"
	case field.XIntOrString:
		return "quantity"
	case field.Format == "date-time":
		return "time"
	default:
		return field.Type
	}
}

func literal(value apiextensionsv1.JSON) string {
	return reference.Code(strings.Trim(string(value.Raw), `"`))
}
