package install

import (
	"slices"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A Probe asks for proof, by real pods, that a package's runtime classes and schedulers work. Revisions store it.
type Probe struct {
	// Image is empty for one that only waits. Command, if there is one, has to end well.
	Image   string   `json:"image,omitempty"`
	Command []string `json:"command,omitempty"`
	// Names picks some of the classes and schedulers. It is empty for all.
	Names []string `json:"names,omitempty"`
}

// Covers reports whether a class or a scheduler is to be proved. A nil probe covers none.
func (p *Probe) Covers(name string) bool {
	return p != nil && (len(p.Names) == 0 || slices.Contains(p.Names, name))
}

// Nodes says which nodes can run an install's runtime classes.
type Nodes struct {
	// Available is set if each class has one, and SomeFail if any has failed its set-up or a probe.
	Available bool
	SomeFail  bool
	Message   string
}

// SetupLabel is the key of the label that lets the owner's DaemonSet run on a node.
// A package that sets nodes up is installed only once, so the key has no namespace.
func (o Owner) SetupLabel() string { return "setup." + kube.Prefix + o.Package }

// ReadyLabel is the key of the label of the nodes that are set up. The owner's runtime classes select it.
func (o Owner) ReadyLabel() string { return "ready." + kube.Prefix + o.Package }

// ProofAnnotation is the key of the annotation in which a node has the results of the owner's probes.
func (o Owner) ProofAnnotation() string {
	return "proof." + kube.Prefix + kube.Name(o.Package, o.Namespace)
}
