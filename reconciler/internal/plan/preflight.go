package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/utils/ptr"
)

// The preflight compares two definitions of a CRD, and reads no objects. It is for the
// sake of clients, which a change can break even when everything that is stored still fits.

type props = apiextensionsv1.JSONSchemaProps

// maxShownChanges keeps a large CRD from filling a status.
const maxShownChanges = 5

// schemaChanges is what the preflight has found.
type schemaChanges struct {
	breaking     []string
	unclassified []string
	// losses are the removed fields whose stored values the API server would prune.
	losses []string
}

func preflight(before, after *crd) schemaChanges {
	var found schemaChanges
	if before.Spec.Scope != after.Spec.Scope {
		found.breaks("its scope changes from %s to %s", before.Spec.Scope, after.Spec.Scope)
	}
	for _, name := range droppedStoredVersions(before, after) {
		found.breaks("the stored version %s is removed", name)
	}
	for _, old := range before.Spec.Versions {
		next := versionOf(after, old.Name)
		if next != nil && hasSchema(&old) && hasSchema(next) {
			found.compare(old.Name, *old.Schema.OpenAPIV3Schema, *next.Schema.OpenAPIV3Schema)
		}
	}
	return found
}

func hasSchema(version *crdVersion) bool {
	return version.Schema != nil && version.Schema.OpenAPIV3Schema != nil
}

func (c *schemaChanges) breaks(format string, args ...any) {
	c.breaking = append(c.breaking, fmt.Sprintf(format, args...))
}

// blockers returns at most one.
func (c *schemaChanges) blockers(crdName string) []string {
	if len(c.breaking) == 0 {
		return nil
	}
	const format = "CRD %s fails the upgrade safety check: %s; " +
		"if %s, set spec.install.preflight.crdUpgradeSafety.enforcement to None"
	condition := "its clients can bear that"
	if len(c.losses) > 0 {
		condition += ", and what is stored in a removed field may be lost"
	}
	return []string{fmt.Sprintf(format, crdName, strings.Join(firstFew(c.breaking), ", "), condition)}
}

func firstFew(changes []string) []string {
	if len(changes) <= maxShownChanges {
		return changes
	}
	return append(changes[:maxShownChanges:maxShownChanges], fmt.Sprintf("and %d more", len(changes)-maxShownChanges))
}

// compare looks at one field, and at all below it.
func (c *schemaChanges) compare(path string, before, after props) {
	if before.Type != after.Type {
		c.breaks("%s changes its type from %q to %q", path, before.Type, after.Type)
		return
	}
	if !equality.Semantic.DeepEqual(before.Default, after.Default) {
		c.breaks("%s changes its default", path)
	}
	for _, name := range after.Required {
		if !slices.Contains(before.Required, name) {
			c.breaks("%s.%s becomes required", path, name)
		}
	}
	if narrows(before.Enum, after.Enum) {
		c.breaks("%s allows fewer values", path)
	}
	if hasTighterBounds(before, after) {
		c.breaks("%s has tighter bounds", path)
	}
	if !equality.Semantic.DeepEqual(unclassifiedPart(before), unclassifiedPart(after)) {
		c.unclassified = append(c.unclassified, "changes how "+path+" is validated")
	}

	oldFields, newFields := fieldsBelow(before), fieldsBelow(after)
	for _, step := range slices.Sorted(maps.Keys(oldFields)) {
		if field, stays := newFields[step]; stays {
			c.compare(path+step, oldFields[step], field)
			continue
		}
		c.breaks("%s is removed", path+step)
		if !ptr.Deref(after.XPreserveUnknownFields, false) && after.AdditionalProperties == nil {
			c.losses = append(c.losses, "removes the field "+path+step+", so any value that is stored in it is lost")
		}
	}
}

// fieldsBelow returns them by what each adds to a path.
func fieldsBelow(parent props) map[string]props {
	below := map[string]props{}
	for name, field := range parent.Properties {
		below["."+name] = field
	}
	if parent.Items != nil && parent.Items.Schema != nil {
		below["[*]"] = *parent.Items.Schema
	}
	if values := parent.AdditionalProperties; values != nil && values.Schema != nil {
		below[".*"] = *values.Schema
	}
	return below
}

// narrows reports whether an enum is new, or has lost a value.
func narrows(before, after []apiextensionsv1.JSON) bool {
	if len(after) == 0 {
		return false
	}
	isLost := func(old apiextensionsv1.JSON) bool {
		isSame := func(value apiextensionsv1.JSON) bool { return string(value.Raw) == string(old.Raw) }
		return !slices.ContainsFunc(after, isSame)
	}
	return len(before) == 0 || slices.ContainsFunc(before, isLost)
}

func hasTighterBounds(before, after props) bool {
	return rises(before.Minimum, after.Minimum) || falls(before.Maximum, after.Maximum) ||
		rises(before.MinLength, after.MinLength) || falls(before.MaxLength, after.MaxLength) ||
		rises(before.MinItems, after.MinItems) || falls(before.MaxItems, after.MaxItems) ||
		rises(before.MinProperties, after.MinProperties) || falls(before.MaxProperties, after.MaxProperties) ||
		after.ExclusiveMinimum && !before.ExclusiveMinimum || after.ExclusiveMaximum && !before.ExclusiveMaximum
}

// rises is for a lower bound, and falls for an upper one. A new bound counts for both.
func rises[N cmp.Ordered](before, after *N) bool {
	return after != nil && (before == nil || *after > *before)
}
func falls[N cmp.Ordered](before, after *N) bool {
	return after != nil && (before == nil || *after < *before)
}

// unclassifiedPart returns the rules of a field of which it cannot be told whether a change does harm.
func unclassifiedPart(field props) props {
	return props{
		Format:                 field.Format,
		Pattern:                field.Pattern,
		Nullable:               field.Nullable,
		MultipleOf:             field.MultipleOf,
		AllOf:                  field.AllOf,
		AnyOf:                  field.AnyOf,
		OneOf:                  field.OneOf,
		Not:                    field.Not,
		XPreserveUnknownFields: field.XPreserveUnknownFields,
		XEmbeddedResource:      field.XEmbeddedResource,
		XIntOrString:           field.XIntOrString,
		XListMapKeys:           field.XListMapKeys,
		XListType:              field.XListType,
		XMapType:               field.XMapType,
		XValidations:           field.XValidations,
	}
}
