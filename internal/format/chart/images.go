package chart

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// containerPaths find containers at any depth, so they cover pods, workloads and custom resources alike.
var containerPaths = []string{"{..containers[*].image}", "{..initContainers[*].image}"}

// Images returns, sorted, those of every container in some rendered files, and the values at some more JSON paths.
func Images(files []File, morePaths []string) ([]string, error) {
	var paths []*jsonpath.JSONPath
	for _, text := range slices.Concat(containerPaths, morePaths) {
		path := jsonpath.New(text).AllowMissingKeys(true)
		if err := path.Parse(text); err != nil || !strings.HasPrefix(text, "{") {
			return nil, fmt.Errorf("%q is no JSON path; write it as {.spec.image}", text)
		}
		paths = append(paths, path)
	}

	var images []string
	for _, file := range files {
		documents, err := yamldoc.Parse(file.Name, []byte(file.Text))
		if err != nil {
			return nil, err
		}
		for _, d := range yamldoc.Objects(documents) {
			// A schema may describe containers, and runs none.
			if d.Text("kind") != "CustomResourceDefinition" {
				images = append(images, textsAt(d, paths)...)
			}
		}
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}

func textsAt(d *yamldoc.Document, paths []*jsonpath.JSONPath) []string {
	// The object may be of any kind, and has been parsed already.
	var object any
	_ = json.Unmarshal(d.JSON, &object)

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
