package chart

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// containerPaths find containers at any depth, so they cover pods, workloads and custom resources alike.
var containerPaths = []string{"{..containers[*].image}", "{..initContainers[*].image}"}

// Images returns, sorted, those of every container, and the values at some more JSON paths.
func (o *Output) Images(morePaths ...string) ([]string, error) {
	return o.textsAt(slices.Concat(containerPaths, morePaths))
}

// Mentions returns what looks like an image in the arguments and variables of containers, and is not among some.
func (o *Output) Mentions(known []string) []string {
	// These paths can be parsed.
	values, _ := o.textsAt([]string{"{..containers[*].args[*]}", "{..containers[*].env[*].value}"})
	var mentions []string
	for _, value := range values {
		if image := bundle.ImageIn(value); image != "" && !slices.Contains(known, image) {
			mentions = append(mentions, image)
		}
	}
	return mentions
}

// textsAt returns them sorted.
func (o *Output) textsAt(pathTexts []string) ([]string, error) {
	var paths []*jsonpath.JSONPath
	for _, text := range pathTexts {
		path := jsonpath.New(text).AllowMissingKeys(true)
		if err := path.Parse(text); err != nil || !strings.HasPrefix(text, "{") {
			return nil, fmt.Errorf("%q is no JSON path; write it as {.spec.image}", text)
		}
		paths = append(paths, path)
	}

	var texts []string
	for _, data := range o.Objects {
		// A schema may describe containers, and runs none.
		if KindOf(data) != kindCRD {
			texts = append(texts, textsIn(data, paths)...)
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts), nil
}

func textsIn(data json.RawMessage, paths []*jsonpath.JSONPath) []string {
	// The object may be of any kind, and has been parsed already.
	var object any
	_ = json.Unmarshal(data, &object)

	var texts []string
	for _, path := range paths {
		// A path that does not fit this object finds nothing in it.
		results, _ := path.FindResults(object)
		for _, value := range slices.Concat(results...) {
			if text, ok := value.Interface().(string); ok && text != "" {
				texts = append(texts, text)
			}
		}
	}
	return texts
}
