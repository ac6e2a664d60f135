package install

import "github.com/chandler-dev/chandler/reconciler/internal/kube"

// A Target selects some of an install's rendered objects. An empty field matches any.
type Target struct {
	Group string `json:"group,omitempty"`
	Kind  string `json:"kind,omitempty"`
	// Name is a regular expression for the whole name.
	Name          string `json:"name,omitempty"`
	LabelSelector string `json:"labelSelector,omitempty"`
}

// A Patch changes the objects of its target once they are rendered.
type Patch struct {
	// Target may be zero for a strategic merge patch that has a kind and a name.
	Target Target `json:"target,omitzero"`
	// Patch is YAML or JSON: an object for a strategic merge patch, or a list for a JSON patch.
	Patch string `json:"patch"`
}

// An Ignore names fields that are written once, and then left to whoever edits them.
type Ignore struct {
	Target Target   `json:"target"`
	Paths  []string `json:"paths"`
}

// Ignored is what the [Ignore] rules of a request come to for one object.
type Ignored struct {
	kube.Ref
	Paths []kube.Pointer `json:"paths"`
	// New lists the fields within those that the object did not have in the revision before.
	// Nobody can have deleted them, so they are written if they are missing.
	New []kube.Pointer `json:"new,omitempty"`
}
