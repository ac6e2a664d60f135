package helm

import (
	"encoding/base64"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// maxNotes keeps a status small.
	maxNotes = 8 << 10
	// A Secret's value that is shorter than this, such as "true", is no secret, and is in many a word.
	shortestSecret = 6
)

// notesOf returns a chart's notes without the values of its Secrets, since more people may read a status than those.
func notesOf(output *chart.Output, objects []*unstructured.Unstructured) string {
	var values []string
	for _, o := range objects {
		if o.GetKind() != "Secret" {
			continue
		}
		for _, value := range kube.As[corev1.Secret](o).Data {
			if len(value) >= shortestSecret {
				values = append(values, string(value), base64.StdEncoding.EncodeToString(value))
			}
		}
	}
	// One value may be a part of another.
	slices.SortFunc(values, func(a, b string) int { return len(b) - len(a) })

	notes := output.Notes
	for _, value := range values {
		notes = strings.ReplaceAll(notes, value, "(hidden)")
	}
	return kube.Truncate(notes, maxNotes)
}

// generatedIn also has each value as it is once a Secret's stringData has been turned into data.
func generatedIn(output *chart.Output) kube.Generated {
	generated := kube.Generated{}
	for _, value := range output.Generated {
		generated[value] = true
		generated[base64.StdEncoding.EncodeToString([]byte(value))] = true
	}
	return generated
}
