package review

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/chandler-dev/chandler/catalog"
)

type (
	crd        = apiextensionsv1.CustomResourceDefinition
	crdVersion = apiextensionsv1.CustomResourceDefinitionVersion
	schema     = apiextensionsv1.JSONSchemaProps
)

func compareCRDs(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: CRDs}
	// Decoding is most of the work, and an upgrade leaves most CRDs as they were.
	before, after = withoutManifestsOf(before, after), withoutManifestsOf(after, before)
	old := map[string]crd{}
	for _, c := range decodeAll[crd](before, "CustomResourceDefinition") {
		old[c.Name] = c
	}

	for _, c := range decodeAll[crd](after, "CustomResourceDefinition") {
		previous, existed := old[c.Name]
		delete(old, c.Name)
		if !existed {
			found.notef("adds %s", c.Name)
			continue
		}
		if previous.Spec.Scope != c.Spec.Scope {
			found.cautionf("%s changes its scope to %s, which the API server refuses", c.Name, c.Spec.Scope)
		}
		found.compareVersions(c.Name, previous.Spec.Versions, c.Spec.Versions)
	}
	for _, name := range slices.Sorted(maps.Keys(old)) {
		found.cautionf("drops %s; it stays in a cluster, with its objects", name)
	}
	return found.list
}

// withoutManifestsOf returns a bundle with only those of b's manifests that the other lacks.
func withoutManifestsOf(b, other *catalog.Bundle) *catalog.Bundle {
	isShared := func(m catalog.Manifest) bool {
		return slices.ContainsFunc(other.Manifests, func(o catalog.Manifest) bool { return o.Sum == m.Sum })
	}
	return &catalog.Bundle{Manifests: slices.DeleteFunc(slices.Clone(b.Manifests), isShared)}
}

func (i *impacts) compareVersions(name string, before, after []crdVersion) {
	find := func(list []crdVersion, version string) int {
		return slices.IndexFunc(list, func(v crdVersion) bool { return v.Name == version })
	}
	for _, old := range before {
		if find(after, old.Name) < 0 {
			i.cautionf("%s drops the version %s", name, old.Name)
		}
	}

	for _, version := range after {
		var old crdVersion
		if at := find(before, version.Name); at >= 0 {
			old = before[at]
		} else {
			i.notef("%s adds the version %s", name, version.Name)
		}
		i.compareVersion(name, old, version)
	}
}

// compareVersion takes a zero one for before, if the version is new.
func (i *impacts) compareVersion(name string, before, after crdVersion) {
	if before.Served && !after.Served {
		i.cautionf("%s stops serving %s", name, after.Name)
	}
	if after.Storage && !before.Storage {
		i.cautionf("%s stores its objects as %s, which an older version may not read", name, after.Name)
	}
	if after.Deprecated && !before.Deprecated {
		i.notef("%s deprecates %s", name, after.Name)
	}
	if before.Name != "" && hasStatus(before) != hasStatus(after) {
		i.cautionf("%s %s changes whether its status is a subresource, and so who may write that", name, after.Name)
	}
	if before.Schema != nil && after.Schema != nil {
		var changes schemaChanges
		changes.compare("", before.Schema.OpenAPIV3Schema, after.Schema.OpenAPIV3Schema)
		i.addSchemaChanges(name+" "+after.Name, changes)
	}
}

func hasStatus(v crdVersion) bool { return v.Subresources != nil && v.Subresources.Status != nil }

// schemaChanges has the paths of the fields that change in each way.
type schemaChanges struct{ added, removed, required, retyped, narrowed, pruned, defaulted []string }

func (c *schemaChanges) compare(path string, before, after *schema) {
	if before == nil || after == nil {
		return
	}
	name := cmp.Or(path, "the object")
	if before.Type != after.Type && after.Type != "" {
		c.retyped = append(c.retyped, fmt.Sprintf("%s (%s to %s)", name, cmp.Or(before.Type, "any"), after.Type))
		return
	}
	if narrows(before, after) {
		c.narrowed = append(c.narrowed, name)
	}
	keepsUnknown := ptr.Deref(after.XPreserveUnknownFields, false)
	switch {
	case !ptr.Deref(before.XPreserveUnknownFields, false) || keepsUnknown:
	case after.AdditionalProperties != nil:
		// It has become a map, which keeps every key, and checks the values.
		c.narrowed = append(c.narrowed, name)
	default:
		c.pruned = append(c.pruned, name)
	}
	if !reflect.DeepEqual(before.Default, after.Default) {
		c.defaulted = append(c.defaulted, name)
	}
	c.compareMembers(path, before, after, keepsUnknown)
}

func (c *schemaChanges) compareMembers(path string, before, after *schema, keepsUnknown bool) {
	child := func(key string) string { return strings.TrimPrefix(path+"."+key, ".") }
	for _, key := range after.Required {
		if !slices.Contains(before.Required, key) && after.Properties[key].Default == nil {
			c.required = append(c.required, child(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before.Properties)) {
		if _, stays := after.Properties[key]; !stays && !keepsUnknown {
			c.removed = append(c.removed, child(key))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(after.Properties)) {
		old, existed := before.Properties[key]
		if !existed {
			c.added = append(c.added, child(key))
			continue
		}
		c.compare(child(key), &old, new(after.Properties[key]))
	}

	if before.Items != nil && after.Items != nil {
		c.compare(path+"[]", before.Items.Schema, after.Items.Schema)
	}
	if before.AdditionalProperties != nil && after.AdditionalProperties != nil {
		c.compare(child("*"), before.AdditionalProperties.Schema, after.AdditionalProperties.Schema)
	}
}

// narrows reports whether a value that was allowed may no longer be.
func narrows(before, after *schema) bool {
	losesChoice := len(after.Enum) > 0 && (len(before.Enum) == 0 || !containsAll(after.Enum, before.Enum))
	return losesChoice ||
		after.Pattern != "" && after.Pattern != before.Pattern ||
		before.Nullable && !after.Nullable ||
		!containsAll(rulesOf(before), rulesOf(after)) ||
		rises(before.Minimum, after.Minimum) || falls(before.Maximum, after.Maximum) ||
		rises(before.MinLength, after.MinLength) || falls(before.MaxLength, after.MaxLength) ||
		rises(before.MinItems, after.MinItems) || falls(before.MaxItems, after.MaxItems)
}

func rulesOf(s *schema) []string {
	var rules []string
	for _, validation := range s.XValidations {
		rules = append(rules, validation.Rule)
	}
	return rules
}

func containsAll[T any](list, items []T) bool {
	return !slices.ContainsFunc(items, func(item T) bool {
		return !slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

func rises[N int64 | float64](before, after *N) bool {
	return after != nil && (before == nil || *after > *before)
}

func falls[N int64 | float64](before, after *N) bool {
	return after != nil && (before == nil || *after < *before)
}

func (i *impacts) addSchemaChanges(version string, c schemaChanges) {
	for _, change := range []struct {
		format string
		paths  []string
	}{
		{"%s removes %s, whose stored values are lost", c.removed},
		{"%s no longer keeps unknown fields in %s, whose stored values are lost", c.pruned},
		{"%s changes the default of %s", c.defaulted},
		{"%s now requires %s", c.required},
		{"%s changes the type of %s", c.retyped},
		{"%s allows less in %s", c.narrowed},
	} {
		if len(change.paths) > 0 {
			i.cautionf(change.format, version, firstFew(change.paths))
		}
	}
	if len(c.added) > 0 {
		i.notef("%s adds %s", version, firstFew(c.added))
	}
}

// firstFew keeps a new Kubernetes type in a schema from filling the page.
func firstFew(paths []string) string {
	const limit = 8
	if len(paths) <= limit {
		return strings.Join(paths, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(paths[:limit], ", "), len(paths)-limit)
}
