package describe

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

type runtimeClassManifest struct {
	// A quantity may be written as a string or as a number.
	Overhead   struct{ PodFixed map[string]json.RawMessage }
	Scheduling struct {
		NodeSelector map[string]string
		Tolerations  []toleration
	}
}

type toleration struct{ Key, Value, Effect string }

// String has the form of a taint, as in "sandbox=true:NoSchedule", without the parts that are empty.
func (t toleration) String() string {
	keyAndValue := strings.TrimSuffix(cmp.Or(t.Key, "every taint")+"="+t.Value, "=")
	return strings.TrimSuffix(keyAndValue+":"+t.Effect, ":")
}

func runtimeClasses(b *catalog.Bundle) []*catalogv1.RuntimeClass {
	return wire.Map(b.ProvidedRuntimeClasses(), func(provided catalog.RuntimeClass) *catalogv1.RuntimeClass {
		class := runtimeClass(provided, b.Manifests)
		if bundle.SetsUpNodes(b) {
			// Settings that were made by hand would only be in the package's way.
			class.NodeSettings = nil
		}
		return class
	})
}

func runtimeClass(provided catalog.RuntimeClass, manifests []catalog.Manifest) *catalogv1.RuntimeClass {
	class := &catalogv1.RuntimeClass{Name: provided.Name, Handler: provided.Handler}
	if r, ok := guessRuntime(provided.Handler); ok {
		class.Runtime = r.name
		class.NodeSettings = r.nodeSettings(provided.Handler)
	}

	i := slices.IndexFunc(manifests, func(m catalog.Manifest) bool {
		return m.Kind == "RuntimeClass" && m.Name == provided.Name
	})
	if i < 0 {
		return class
	}

	manifest := decodeManifest[runtimeClassManifest](manifests[i])
	class.NodeSelector = manifest.Scheduling.NodeSelector
	class.Tolerations = wire.Map(manifest.Scheduling.Tolerations, toleration.String)
	class.Overhead = map[string]string{}
	for resource, quantity := range manifest.Overhead.PodFixed {
		class.Overhead[resource] = strings.Trim(string(quantity), `"`)
	}
	return class
}
