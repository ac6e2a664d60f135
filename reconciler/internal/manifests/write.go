package manifests

import (
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Write prints objects as YAML documents.
func Write(w io.Writer, objects []runtime.Object) error {
	for _, typed := range objects {
		o, err := kube.Unstructured(typed)
		if err != nil {
			return err
		}
		text, err := yaml.Marshal(o.Object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", text); err != nil {
			return err
		}
	}
	return nil
}
