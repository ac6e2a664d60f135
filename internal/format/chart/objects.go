package chart

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	releaseutil "helm.sh/helm/v4/pkg/release/v1/util"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
)

const kindCRD = "CustomResourceDefinition"

// installOrder is Helm's, after the two kinds that others cannot be created without.
var installOrder = slices.Concat([]string{kindCRD, "RuntimeClass"}, releaseutil.InstallOrder)

// An object is one that has been rendered.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Items are those of a list.
	Items []json.RawMessage `json:"items"`

	data json.RawMessage
}

type objectList []object

// addFile reads YAML with Helm's own library, so that a value means what it means to Helm.
func (l *objectList) addFile(name, text string) error {
	documents := releaseutil.SplitManifests(text)
	keys := slices.Collect(maps.Keys(documents))
	sort.Sort(releaseutil.BySplitManifestsOrder(keys))

	for _, key := range keys {
		// Splitting takes the last line's end away, which is a part of a block of text. Helm puts it back too.
		data, err := yaml.YAMLToJSON([]byte(documents[key] + "\n"))
		if err == nil {
			err = l.add(data)
		}
		if err != nil {
			return fmt.Errorf("the output of %s: %w", name, err)
		}
	}
	return nil
}

func (l *objectList) add(data json.RawMessage) error {
	// A document may have only comments.
	if string(data) == "null" {
		return nil
	}
	o := object{data: data}
	if err := json.Unmarshal(data, &o); err != nil || o.Kind == "" || o.APIVersion == "" {
		return fmt.Errorf("%.80s is no object with an apiVersion and a kind", data)
	}
	if o.Kind != "List" && (o.Items == nil || !strings.HasSuffix(o.Kind, "List")) {
		*l = append(*l, o)
		return nil
	}
	for _, item := range o.Items {
		if err := l.add(item); err != nil {
			return err
		}
	}
	return nil
}

// inOrder puts unknown kinds last, by name.
func (l objectList) inOrder() []json.RawMessage {
	rank := func(o object) int {
		if i := slices.Index(installOrder, o.Kind); i >= 0 {
			return i
		}
		return len(installOrder)
	}
	slices.SortStableFunc(l, func(a, b object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Kind, b.Kind))
	})

	var ordered []json.RawMessage
	for _, o := range l {
		ordered = append(ordered, o.data)
	}
	return ordered
}

// definedAPIs returns those of the CRDs, as [Release.APIs] has them.
func (l objectList) definedAPIs() []string {
	var names []string
	for _, o := range l {
		if o.Kind == kindCRD {
			names = append(names, APINames(DefinedAPIs(o.data)...)...)
		}
	}
	return names
}

// DefinedAPIs returns the versions that a CRD serves. It returns none for one that cannot be read.
func DefinedAPIs(definition json.RawMessage) []catalog.GVK {
	var crd struct {
		Spec struct {
			Group    string
			Names    struct{ Kind string }
			Versions []struct {
				Name   string
				Served bool
			}
		}
	}
	if json.Unmarshal(definition, &crd) != nil {
		return nil
	}
	var apis []catalog.GVK
	for _, version := range crd.Spec.Versions {
		if version.Served {
			apis = append(apis, catalog.GVK{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind})
		}
	}
	return apis
}

// APINames returns both of the names by which a template may ask for each API.
func APINames(apis ...catalog.GVK) []string {
	var names []string
	for _, api := range apis {
		groupVersion := strings.TrimPrefix(api.Group+"/"+api.Version, "/")
		names = append(names, groupVersion, groupVersion+"/"+api.Kind)
	}
	return names
}

// KindOf returns that of one of [Output.Objects].
func KindOf(data json.RawMessage) string {
	var o object
	// Rendering has checked it.
	_ = json.Unmarshal(data, &o)
	return o.Kind
}
