package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// provableNames returns those of a bundle's runtime classes and schedulers.
func provableNames(b *catalog.Bundle) []string {
	var names []string
	for _, class := range b.ProvidedRuntimeClasses() {
		names = append(names, class.Name)
	}
	for _, scheduler := range b.ProvidedSchedulers() {
		names = append(names, scheduler.Name)
	}
	return names
}

// inheritedProbe returns the probe for a dependency that nobody has subscribed to, if a dependent asks for one.
// It proves only what the group needs, since a package such as Kata has classes that few nodes can run.
func inheritedProbe(dependency install.Change, group []install.Change, dependents []*install.Request) *install.Probe {
	provided := provableNames(dependency.Choice.Bundle)
	i := slices.IndexFunc(dependents, func(r *install.Request) bool { return r.Probe != nil })
	if i < 0 || len(provided) == 0 {
		return nil
	}

	needed := sets.New[string]()
	for _, change := range group {
		// A bundle with an unreadable requirement is never chosen.
		requirements, _ := change.Choice.Bundle.Requirements()
		for _, r := range requirements {
			needed.Insert(r.RuntimeClass, r.Scheduler)
		}
	}
	for _, request := range dependents {
		if request.Config != nil {
			needed.Insert(request.Config.RuntimeClassName, request.Config.SchedulerName)
		}
	}

	probe := *dependents[i].Probe
	probe.Names = nil
	if some := needed.Intersection(sets.New(provided...)); some.Len() > 0 && some.Len() < len(provided) {
		probe.Names = sets.List(some)
	}
	return &probe
}
