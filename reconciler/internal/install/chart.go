package install

import (
	"encoding/json"
	"slices"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Chart is what a request says of a Helm chart. Revisions store it.
type Chart struct {
	// ReleaseName is empty for the package's own name.
	ReleaseName string `json:"releaseName,omitempty"`
	// Values are laid over those of ValuesFrom, each of which is laid over the one before.
	Values     json.RawMessage `json:"values,omitempty"`
	ValuesFrom []ValuesSource  `json:"valuesFrom,omitempty"`
}

// A ValuesSource is one key of a Secret or a ConfigMap in the request's namespace, which holds a file of values.
type ValuesSource struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	// Key is values.yaml if it is empty.
	Key string `json:"key,omitempty"`
}

// Sources returns ValuesFrom, or nothing for a nil chart.
func (c *Chart) Sources() []ValuesSource {
	if c == nil {
		return nil
	}
	return c.ValuesFrom
}

// Ref names the object that the source is in.
func (s ValuesSource) Ref(namespace string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: s.Kind, Namespace: namespace, Name: s.Name}
}

// An Event is something that happens to a chart's release, and that hooks run around.
type Event string

// The events.
const (
	OnInstall  Event = "install"
	OnUpgrade  Event = "upgrade"
	OnRollback Event = "rollback"
	OnDelete   Event = "delete"
)

// A Phase is when a hook runs, as in "pre-upgrade".
type Phase string

// Before returns the phase that comes before any object is changed.
func (e Event) Before() Phase { return Phase("pre-" + e) }

// After returns the phase that comes once every object has been.
func (e Event) After() Phase { return Phase("post-" + e) }

// IsKnown reports whether a phase is that of any event.
func (p Phase) IsKnown() bool {
	return slices.ContainsFunc([]Event{OnInstall, OnUpgrade, OnRollback, OnDelete}, func(e Event) bool {
		return p == e.Before() || p == e.After()
	})
}

// A Hook is an object that is created in some phases, and never repaired.
type Hook struct {
	kube.Ref
	Phases []Phase `json:"phases"`
	// These say when it is deleted: before it is created again, or as its phase ends.
	DeleteBefore    bool `json:"deleteBefore,omitempty"`
	DeleteOnSuccess bool `json:"deleteOnSuccess,omitempty"`
	DeleteOnFailure bool `json:"deleteOnFailure,omitempty"`
}

// Runs reports whether the hook is a Job or a Pod, which has to finish. Any other is done once it exists.
func (h Hook) Runs() bool {
	return h.Kind == "Job" && h.APIVersion == "batch/v1" || h.Kind == "Pod" && h.APIVersion == "v1"
}
