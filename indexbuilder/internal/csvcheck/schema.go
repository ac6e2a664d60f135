package csvcheck

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/operator-framework/api/crds"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/objectmeta"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// A definition is the schema of OLM's own CRD, in the forms that the API server's libraries take.
type definition struct {
	structure *schema.Structural
	validator validation.SchemaValidator
	rules     *cel.Validator
}

var csvDefinition = sync.OnceValue(func() definition {
	properties := &apiextensions.JSONSchemaProps{}
	must.Do(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(
		crds.ClusterServiceVersion().Spec.Versions[0].Schema.OpenAPIV3Schema, properties, nil))
	validator, _, err := validation.NewSchemaValidator(properties)
	must.Do(err)
	structure := must.Get(schema.NewStructural(properties))
	return definition{structure, validator, cel.NewValidator(structure, true, celconfig.PerCallLimit)}
})

// checkSchema takes the API server's own steps.
func checkSchema(data []byte) problems {
	var found problems
	o := &unstructured.Unstructured{}
	if err := o.UnmarshalJSON(data); err != nil {
		found.add("", "the API server cannot read it: "+err.Error(), "make it a Kubernetes object")
		return found
	}
	if o.GetAPIVersion() != olm.ClusterServiceVersionAPIVersion {
		found.add("apiVersion", fmt.Sprintf("cannot be %q", o.GetAPIVersion()),
			"write "+olm.ClusterServiceVersionAPIVersion)
	}
	// The API server takes no status with a new object.
	delete(o.Object, "status")

	d := csvDefinition()
	found = append(found, checkMetadata(o)...)
	options := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
	for _, path := range pruning.PruneWithOptions(o.Object, d.structure, true, options) {
		if !isHarmless(path) {
			found.add(path, "is an unknown key, which a cluster drops", d.adviceFor(path))
		}
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(o.Object, d.structure)
	defaulting.Default(o.Object, d.structure)

	faults := validation.ValidateCustomResource(nil, o.Object, d.validator)
	faults = append(faults, listtype.ValidateListSetsAndMaps(nil, d.structure, o.Object)...)
	if len(faults) == 0 {
		const budget = celconfig.RuntimeCELCostBudget
		faults, _ = d.rules.Validate(context.Background(), nil, d.structure, o.Object, nil, budget)
	}
	found.addRefusals(faults)
	return found
}

// isHarmless admits the empty fields that Go's own types write into a Deployment.
func isHarmless(path string) bool { return strings.HasSuffix(path, ".metadata.creationTimestamp") }

func checkMetadata(o *unstructured.Unstructured) problems {
	var found problems
	options := objectmeta.ObjectMetaOptions{ReturnUnknownFieldPaths: true}
	meta, _, unknown, err := objectmeta.GetObjectMetaWithOptions(o.Object, options)
	if err != nil || meta == nil {
		found.add("metadata", "is missing or unreadable", "give it a name, and perhaps labels and annotations")
		return found
	}
	for _, path := range unknown {
		found.add(path, "is an unknown key, which a cluster drops", csvDefinition().adviceFor(path))
	}

	// OLM puts its own in place of the one that is written.
	meta.Namespace = "operators"
	path := field.NewPath("metadata")
	found.addRefusals(apivalidation.ValidateObjectMeta(meta, true, apivalidation.NameIsDNSSubdomain, path))
	if meta.ResourceVersion != "" {
		found.add("metadata.resourceVersion", "is refused by the API server in a new object", "delete it")
	}
	return found
}

func (p *problems) addRefusals(faults field.ErrorList) {
	for _, fault := range faults {
		// The example that follows a rule ends in a long regular expression.
		detail, _, _ := strings.Cut(fault.ErrorBody(), " (e.g.")
		p.add(fault.Field, fmt.Sprintf("is refused by the API server: %.300s", detail), "correct it")
	}
}

// adviceFor looks for a key of nearly the name beside an unknown one, and then for one of that name nearby.
func (d definition) adviceFor(path string) string {
	steps := splitPath(path)
	if len(steps) == 0 {
		// The key is nothing but dots or brackets.
		return "delete it"
	}
	key := steps[len(steps)-1]
	above := []*schema.Structural{d.structure}
	for _, step := range steps[:len(steps)-1] {
		last := above[len(above)-1]
		if child, ok := last.Properties[step]; ok {
			above = append(above, &child)
		} else if last.Items != nil {
			above = append(above, last.Items)
		} else {
			return "delete it"
		}
	}

	parent := above[len(above)-1]
	if nearest, ok := spelling.Nearest(key, slices.Collect(maps.Keys(parent.Properties))); ok {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	for depth, s := range slices.Backward(above) {
		if _, ok := s.Properties[key]; ok {
			return "move it up, under " + cmp.Or(strings.Join(steps[:depth], "."), "the document")
		}
		for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
			if _, ok := s.Properties[name].Properties[key]; ok {
				return "move it under " + strings.Join(append(slices.Clone(steps[:depth]), name), ".")
			}
		}
	}
	if key == "skipRange" {
		return "make it the annotation " + olm.SkipRangeAnnotationKey
	}
	return "delete it"
}
