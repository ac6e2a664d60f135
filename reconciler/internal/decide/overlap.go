package decide

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Two installs of one operator must not watch one namespace. The resolver sees to that for
// a new bundle. This file does for an install that keeps its bundle and gets other targets.

// A move is an install's change of targets.
type move struct {
	// targets are the new ones. None means all.
	targets []string
	// conflict says why it may not be made, if it may not.
	conflict string
}

// moves returns those that the scopes call for. Most rounds have none.
func (s *Snapshot) moves() map[install.Owner]move {
	moves := map[install.Owner]move{}
	for _, request := range s.servedRequests() {
		r := s.Installed[request.Owner]
		if r == nil || request.Paused || r.Holds(request) {
			continue
		}
		if wanted := s.wantedTargets(request, r); !slices.Equal(wanted, r.Settings.Targets) {
			moves[r.Owner] = move{targets: wanted}
		}
	}
	if len(moves) == 0 {
		return nil
	}

	index := s.indexWatchers(moves)
	for owner, m := range moves {
		if rival := index.rivalOf(s.Installed[owner], m.targets); rival != nil {
			const format = "%s and %s would reconcile the same objects; give their OperatorGroups different targets"
			m.conflict = fmt.Sprintf(format, owner, rival.Owner)
			moves[owner] = m
		}
	}
	return moves
}

// servedRequests returns the first request of each install.
func (s *Snapshot) servedRequests() map[install.Owner]*install.Request {
	served := make(map[install.Owner]*install.Request, len(s.Requests))
	for _, request := range s.Requests {
		if other := served[request.Owner]; other == nil || install.CompareRequests(request, other) < 0 {
			served[request.Owner] = request
		}
	}
	return served
}

// wantedTargets returns those that an install's next revision would have. None means all.
func (s *Snapshot) wantedTargets(request *install.Request, r *revision.Revision) []string {
	scope := s.scope(request)
	switch {
	case scope.Fault != "", r.Light().Chart() != nil:
		// A chart is not told of any targets.
		return r.Settings.Targets
	case scope.SetsTargets():
		return scope.Targets
	case r.WouldWatchAll(request):
		return nil
	default:
		return []string{r.Owner.Namespace}
	}
}

// A role is what two installs of one operator have in common: either the package, or an API.
type role struct {
	packageName string
	api         catalog.GVK
}

func rolesOf(r *revision.Revision) []role {
	roles := []role{{packageName: r.Owner.Package}}
	for _, api := range r.Light().ProvidedAPIs() {
		roles = append(roles, role{api: api})
	}
	return roles
}

// These stand for a namespace in a [place]. No namespace can have either name.
const (
	// everywhere has the installs that watch all namespaces.
	everywhere = "(all)"
	// anywhere has every install.
	anywhere = "(any)"
)

// A place is a role in one namespace.
type place struct {
	role
	namespace string
}

// watchers lists, in order of owner, the installs that have a place or are moving to it.
type watchers map[place][]*revision.Revision

func (s *Snapshot) indexWatchers(moves map[install.Owner]move) watchers {
	byOwner := func(a, b install.Owner) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Package, b.Package))
	}
	index := watchers{}
	for _, owner := range slices.SortedFunc(maps.Keys(s.Installed), byOwner) {
		r := s.Installed[owner]
		namespaces := append([]string{anywhere}, orEverywhere(r.Settings.Targets)...)
		if m, ok := moves[owner]; ok {
			namespaces = append(namespaces, orEverywhere(m.targets)...)
		}
		for _, role := range rolesOf(r) {
			for _, namespace := range namespaces {
				at := place{role, namespace}
				index[at] = append(index[at], r)
			}
		}
	}
	return index
}

func orEverywhere(targets []string) []string {
	if len(targets) == 0 {
		return []string{everywhere}
	}
	return targets
}

// rivalOf returns the first install that another would newly overlap with some targets, or nil.
func (w watchers) rivalOf(r *revision.Revision, targets []string) *revision.Revision {
	if r.WatchesAllNamespaces() {
		// It only gives namespaces up.
		return nil
	}
	namespaces := []string{anywhere}
	if len(targets) > 0 {
		// Where it watches already, it does no new harm. So two that overlap are free to move apart.
		namespaces = newTargets(r.Settings.Targets, targets)
	}
	for _, role := range rolesOf(r) {
		for _, namespace := range namespaces {
			for _, other := range w[place{role, namespace}] {
				if other != r {
					return other
				}
			}
		}
	}
	return nil
}

// newTargets returns the namespaces that are added, and [everywhere] if any is.
func newTargets(before, after []string) []string {
	added := sets.List(sets.New(after...).Delete(before...))
	if len(added) == 0 {
		return nil
	}
	return append(added, everywhere)
}
