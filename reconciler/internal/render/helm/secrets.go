package helm

import (
	"encoding/base64"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// maxNotes keeps a status small.
const maxNotes = 8 << 10

// notesOf returns a chart's notes without the values of its Secrets, since more people may read a status than those.
func notesOf(output *chart.Output, objects []*unstructured.Unstructured) string {
	var values []string
	for _, o := range objects {
		if o.GetKind() != "Secret" {
			continue
		}
		for _, value := range kube.As[corev1.Secret](o).Data {
			values = append(values, string(value), base64.StdEncoding.EncodeToString(value))
		}
	}
	return kube.Truncate(kube.Hide(output.Notes, values), maxNotes)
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
