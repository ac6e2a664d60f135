package clustertest

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/chandler-dev/chandler/reconciler"
)

// An Inventory holds the state of every object, by a name such as "Deployment shop/ledger".
type Inventory map[string]state

type state struct{ uid, content string }

// bookkeeping is what Kubernetes keeps for itself as other objects come and go.
var bookkeeping = []string{
	"Event", "Lease", "IPAddress", "ComponentStatus", "Endpoints", "EndpointSlice", "APIService", "Query",
}

// Inventory lists all that the API server has, but for some kinds, and the certificates that the service CA issues.
func (c Cluster) Inventory(except ...string) Inventory {
	inventory := Inventory{}
	for _, kind := range c.listableKinds() {
		if slices.Contains(bookkeeping, kind.Kind) || slices.Contains(except, kind.Kind) {
			continue
		}
		for _, o := range c.listMetadata(kind) {
			if kind.Kind == "Secret" && o.Annotations["service.beta.openshift.io/originating-service-name"] != "" {
				continue
			}
			// The guard against Chandler's own removal comes with the first install, and goes with the last.
			if o.Name == "chandler-guard" {
				continue
			}
			name := strings.TrimPrefix(o.Namespace+"/"+o.Name, "/")
			inventory[kind.Kind+" "+name] = stateOf(o)
		}
	}
	return inventory
}

func (c Cluster) listableKinds() []schema.GroupVersionKind {
	server, err := discovery.NewDiscoveryClientForConfig(c.Config)
	c.Check(err)
	// An aggregated API with no pod behind it gives an error, and has nothing to list.
	groups, _ := server.ServerPreferredResources()

	var kinds []schema.GroupVersionKind
	for _, group := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list"}}, groups) {
		for _, resource := range group.APIResources {
			kinds = append(kinds, schema.FromAPIVersionAndKind(group.GroupVersion, resource.Kind))
		}
	}
	return kinds
}

func (c Cluster) listMetadata(kind schema.GroupVersionKind) []metav1.PartialObjectMetadata {
	list := &metav1.PartialObjectMetadataList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))

	err := c.Client.List(c.ctx(), list)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		// Discovery goes on naming a CRD's kind for a moment after it has gone.
		return nil
	}
	c.Check(err)
	return list.Items
}

// stateOf leaves out changes to the status, where the kind has a generation to tell them apart by.
func stateOf(o metav1.PartialObjectMetadata) state {
	content := o.ResourceVersion
	if o.Generation > 0 {
		content = fmt.Sprint(o.Generation, o.Labels, o.Annotations)
		for _, owner := range o.OwnerReferences {
			content += " " + string(owner.UID)
		}
	}
	return state{uid: string(o.UID), content: content}
}

// Changes lists what has happened since, in the words of a plan, as in "create Deployment shop/ledger".
func (before Inventory) Changes(after Inventory) []string {
	var changes []string
	for name, now := range after {
		then, existed := before[name]
		switch {
		case !existed:
			changes = append(changes, "create "+name)
		case then.uid != now.uid:
			changes = append(changes, "replace "+name)
		case then != now:
			changes = append(changes, "update "+name)
		}
	}
	for name := range before {
		if _, exists := after[name]; !exists {
			changes = append(changes, "delete "+name)
		}
	}

	slices.Sort(changes)
	return changes
}

// Planned lists the changes that a preview promises, as [Inventory.Changes] would.
func Planned(preview reconciler.Preview) []string {
	var changes []string
	for _, p := range preview.Plans {
		for _, step := range p.Steps {
			// A CRD that is migrated has a second step, for its new definition.
			if step.Action != "unchanged" && step.Action != "migrate" && step.Action != "run" {
				changes = append(changes, string(step.Action)+" "+step.String())
			}
		}
	}
	slices.Sort(changes)
	return changes
}
