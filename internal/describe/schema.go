package describe

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/crdschema"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/spelling"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Schema lists the fields of one of a bundle's kinds, or those inside the field that a path leads to.
// The kind is named as "Kind" or "group/Kind".
func Schema(b *catalog.Bundle, kind string, path []string) (*catalogv1.Schema, error) {
	api, err := findKind(b, kind)
	if err != nil {
		return nil, err
	}
	readable, evidence := withEvidence(b)
	crd, ok := findCRD(readable, api)
	if !ok {
		return &catalogv1.Schema{Api: wire.API(api)}, nil
	}

	spec := crdschema.Read(crd.json)
	version, root := spec.Preferred()
	api.Version = cmp.Or(version, api.Version)
	schema := &catalogv1.Schema{
		Api:         wire.API(api),
		Crd:         crd.name,
		Namespaced:  spec.Scope != "Cluster",
		Description: root.Description,
	}
	path = FieldPath(path)
	if len(path) == 0 {
		schema.Fields = topFields(root)
		schema.Skeleton = skeleton(api, root)
		return schema, nil
	}

	parent := root
	for i, name := range path {
		node, ok := parent.Field(name)
		if !ok {
			hint := spelling.Hint(name, slices.Collect(maps.Keys(parent.Properties)))
			if evidence == catalogv1.Evidence_EVIDENCE_SUMMARY && len(parent.Properties) == 0 {
				hint = "; this catalog keeps only the top fields, so it may exist all the same"
			}
			missing := strings.Join(path[:i+1], ".")
			return nil, fmt.Errorf("kind %q, field %q %w%s", api.Kind, missing, catalog.ErrNotFound, hint)
		}
		schema.Description = node.Description
		parent, _ = node.Element()
	}
	schema.Fields = fieldsOf(parent, path)
	return schema, nil
}

// FieldPath reads a path as people write it, with dots. It splits only the first name, since a deeper
// field may have a dot of its own.
func FieldPath(written []string) []string {
	if len(written) == 0 {
		return nil
	}
	return append(strings.Split(written[0], "."), written[1:]...)
}

// findKind prefers a kind that has the very name, since some differ only by case.
func findKind(b *catalog.Bundle, name string) (catalog.GVK, error) {
	apis := b.ProvidedAPIs()
	for _, api := range apis {
		if name == api.Kind || name == api.Group+"/"+api.Kind {
			return api, nil
		}
	}
	for _, api := range apis {
		if strings.EqualFold(name, api.Kind) || strings.EqualFold(name, api.Group+"/"+api.Kind) {
			return api, nil
		}
	}
	hint := spelling.Hint(name, wire.Map(apis, func(api catalog.GVK) string { return api.Kind }))
	return catalog.GVK{}, fmt.Errorf("bundle %q, kind %q %w%s", b.Name, name, catalog.ErrNotFound, hint)
}

type foundCRD struct {
	name  string
	names crdschema.Names
	json  []byte
}

func findCRD(b *catalog.Bundle, api catalog.GVK) (foundCRD, bool) {
	// A CRD's name does not give its kind, but mostly resembles it. So few need reading.
	likely := guessPlural(api.Kind) + "." + api.Group
	var candidates []catalog.Manifest
	for _, m := range b.Manifests {
		_, group, _ := strings.Cut(m.Name, ".")
		switch {
		case m.Kind != "CustomResourceDefinition" || group != api.Group:
		case m.Name == likely:
			candidates = slices.Insert(candidates, 0, m)
		default:
			candidates = append(candidates, m)
		}
	}

	for _, m := range candidates {
		// What is unreadable is not described.
		data, _ := m.JSON()
		if names := crdschema.ReadNames(data); names.Kind == api.Kind {
			return foundCRD{name: m.Name, names: names, json: data}, true
		}
	}
	return foundCRD{}, false
}

// topFields lists an object's own fields, with those of its spec after that.
func topFields(root crdschema.Node) []*catalogv1.Field {
	var fields []*catalogv1.Field
	for _, name := range slices.Sorted(maps.Keys(root.Properties)) {
		if crdschema.IsCommon(name) {
			continue
		}
		described, element := field(root, []string{name})
		fields = append(fields, described)
		if name == "spec" {
			fields = append(fields, fieldsOf(element, described.GetPath())...)
		}
	}
	return fields
}

func fieldsOf(parent crdschema.Node, path []string) []*catalogv1.Field {
	return wire.Map(slices.Sorted(maps.Keys(parent.Properties)), func(name string) *catalogv1.Field {
		described, _ := field(parent, append(slices.Clip(path), name))
		return described
	})
}

// field describes the parent's property that a path ends with. It also returns the schema that has its fields.
func field(parent crdschema.Node, path []string) (*catalogv1.Field, crdschema.Node) {
	name := path[len(path)-1]
	node, _ := parent.Field(name)
	element, typeName := node.Element()
	return &catalogv1.Field{
		Path:         path,
		Type:         typeName,
		Required:     slices.Contains(parent.Required, name),
		Description:  node.Description,
		DefaultValue: string(node.Default),
		Choices:      wire.Map(element.Enum, func(choice json.RawMessage) string { return string(choice) }),
		HasFields:    len(element.Properties) > 0,
	}, element
}
