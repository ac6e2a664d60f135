package chart

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// A chart travels as one of a bundle's manifests. In a revision, its output follows it as another.
const (
	apiVersion = "chandler.dev/v1"
	kindChart  = "Chart"
	kindOutput = "ChartOutput"
)

// An envelope gives some content the form of a Kubernetes object.
type envelope[T any] struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec T `json:"spec"`
}

func wrap[T any](kind, name string, content T) (catalog.Manifest, error) {
	wrapped := envelope[T]{APIVersion: apiVersion, Kind: kind, Spec: content}
	wrapped.Metadata.Name = name
	data, err := json.Marshal(wrapped)
	if err != nil {
		return catalog.Manifest{}, err
	}
	return NewManifest(data)
}

// NewManifest returns one for an object whose JSON need not be canonical.
func NewManifest(object json.RawMessage) (catalog.Manifest, error) {
	canonical, err := catalog.CanonicalJSON(object)
	if err != nil {
		return catalog.Manifest{}, err
	}
	return catalog.NewManifest(canonical)
}

func unwrap[T any](b *catalog.Bundle, kind string) (*T, error) {
	i := slices.IndexFunc(b.Manifests, isKind(kind))
	if i < 0 {
		return nil, fmt.Errorf("%s has no manifest of the kind %s; build its catalog again", b.Name, kind)
	}
	data, err := b.Manifests[i].JSON()
	if err != nil {
		return nil, err
	}
	var wrapped envelope[T]
	if err := json.Unmarshal(data, &wrapped); err != nil {
		return nil, fmt.Errorf("the %s of %s is unreadable: %w", kind, b.Name, err)
	}
	return &wrapped.Spec, nil
}

func isKind(kind string) func(catalog.Manifest) bool {
	return func(m catalog.Manifest) bool { return m.APIVersion == apiVersion && m.Kind == kind }
}

// Manifest returns the chart as a bundle holds it.
func (c *Chart) Manifest() (catalog.Manifest, error) { return wrap(kindChart, c.Name, c) }

// FromBundle returns the chart that a bundle holds. It has no Metadata and no Readme.
func FromBundle(b *catalog.Bundle) (*Chart, error) { return unwrap[Chart](b, kindChart) }

// WithOutput returns a copy of a chart's bundle that holds what it was rendered to.
func WithOutput(b *catalog.Bundle, output *Output) (*catalog.Bundle, error) {
	manifest, err := wrap(kindOutput, b.Package, output)
	if err != nil {
		return nil, err
	}
	rendered := WithoutOutput(b)
	rendered.Manifests = append(rendered.Manifests, manifest)
	return rendered, nil
}

// WithoutOutput returns a copy of a bundle as its catalog had it.
func WithoutOutput(b *catalog.Bundle) *catalog.Bundle {
	plain := *b
	plain.Manifests = slices.DeleteFunc(slices.Clone(b.Manifests), isKind(kindOutput))
	return &plain
}

// HasOutput reports whether a bundle came from [WithOutput].
func HasOutput(b *catalog.Bundle) bool { return slices.ContainsFunc(b.Manifests, isKind(kindOutput)) }

// OutputOf returns that of a bundle which [HasOutput].
func OutputOf(b *catalog.Bundle) (*Output, error) { return unwrap[Output](b, kindOutput) }
