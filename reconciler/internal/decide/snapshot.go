package decide

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Snapshot is everything that bears on a decision.
type Snapshot struct {
	Requests []*install.Request
	// Scopes is by namespace. It lacks the rule that Site sets for all of them; see [Snapshot.namespaceScope].
	Scopes   map[string]install.Scope
	Site     install.Site
	Catalogs []install.Catalog
	Facts    *Facts
	// Inherited holds what another installer runs for a request.
	Inherited map[resolver.Name]*install.Inherited
	// Unread holds the requests for which that could not be found out, each with the cause.
	Unread map[resolver.Name]error

	// Installed holds the revisions in force.
	Installed map[install.Owner]*revision.Revision
	// Damaged says, for each install whose record cannot be trusted, why not.
	Damaged map[install.Owner]string

	Now time.Time
	// Sightings are those of the last decisions. For an install that has had none, its status has them.
	Sightings map[install.Owner][]install.Sighting
}

// A Source is the adapter of an API, as deciding reads it.
type Source interface {
	// Requests returns them all, and Scopes those of every namespace that has rules.
	Requests() []*install.Request
	Scopes() map[string]install.Scope
	// Inherited returns what another installer runs for a request, or nil.
	Inherited(context.Context, *install.Request) (*install.Inherited, error)
}

// ReadRequests adds what is asked for. It asks the cluster only about installs that may be another installer's.
// After an error the snapshot is still whole, and holds back only the requests that could not be read.
func (s *Snapshot) ReadRequests(ctx context.Context, source Source) error {
	s.Requests = source.Requests()
	s.Scopes = source.Scopes()
	s.Inherited = map[resolver.Name]*install.Inherited{}
	s.Unread = map[resolver.Name]error{}
	for _, request := range s.Requests {
		if !request.Reported.IsForeign() {
			continue
		}
		running, err := source.Inherited(ctx, request)
		if err != nil {
			s.Unread[request.Name()] = fmt.Errorf("what runs for %s cannot be read (%w)", request.Name(), err)
			continue
		}
		s.Inherited[request.Name()] = running
	}
	return errors.Join(slices.Collect(maps.Values(s.Unread))...)
}

// ReadRecords adds what is installed, from memory. It follows [Snapshot.ReadRequests].
func (s *Snapshot) ReadRecords(store *revision.Store) {
	s.Installed = store.Installed()
	s.Damaged = map[install.Owner]string{}
	for _, request := range s.Requests {
		if why := store.WhyUntrusted(request); why != "" {
			s.Damaged[request.Owner] = why
		}
	}
}

// namespaceScope returns the rules of a namespace.
func (s *Snapshot) namespaceScope(namespace string) install.Scope {
	return s.Site.Enforce(namespace, s.Scopes[namespace])
}

// scope returns the rules for a request.
func (s *Snapshot) scope(request *install.Request) install.Scope {
	return request.ScopeIn(s.namespaceScope(request.Owner.Namespace))
}

// inherited returns what a request is still to take over, or nil.
// A revision does not count against that if the other installer has had the install back since.
func (s *Snapshot) inherited(request *install.Request) *install.Inherited {
	running := s.Inherited[request.Name()]
	r := s.Installed[request.Owner]
	if running == nil || r != nil && !running.Tended.After(r.TakenOver) {
		return nil
	}
	return running
}

// question returns the snapshot as the resolver takes it. Its Subscriptions are in the order of the requests.
func (s *Snapshot) question(moves map[install.Owner]move) resolver.Request {
	question := resolver.Request{
		GlobalNamespace: kube.Namespace,
		Cluster:         s.Facts.Cluster,
		Subscriptions:   make([]resolver.Subscription, 0, len(s.Requests)),
		Installed:       s.running(moves),
	}
	question.Cluster.RuntimeClasses = s.unclaimedRuntimeClasses()
	question.Cluster.Schedulers = s.schedulers()
	for _, request := range s.Requests {
		question.Subscriptions = append(question.Subscriptions, s.subscription(request))
	}
	for _, c := range s.Catalogs {
		if c.Labels != nil {
			question.ClusterCatalogs = append(question.ClusterCatalogs, c.ForResolver())
		} else {
			question.Catalogs = append(question.Catalogs, c.ForResolver())
		}
	}
	for namespace, scope := range s.Scopes {
		if scope.Group != "" {
			question.Namespaces = append(question.Namespaces, scope.ForResolver(namespace))
		}
	}
	return question
}

// running returns every bundle that is installed, by Chandler or by another installer.
func (s *Snapshot) running(moves map[install.Owner]move) []resolver.Installed {
	running := make([]resolver.Installed, 0, len(s.Installed))
	reported := map[install.Owner]bool{}
	for _, request := range s.Requests {
		if inherited := s.inherited(request); inherited != nil {
			running = append(running, inherited.Installed)
			reported[request.Owner] = true
		}
		if s.Damaged[request.Owner] == "" {
			continue
		}
		// Without its record, the status and the catalog tell what runs, so that its dependents are not disturbed.
		if b := s.bundleOf(request, request.Reported.Bundle); b != nil {
			reported[request.Owner] = true
			scope := s.scope(request)
			running = append(running, resolver.Installed{
				Namespace:     request.Owner.Namespace,
				Bundle:        b,
				AllNamespaces: watchesAllNamespaces(scope, b),
				Scope:         &resolver.Scope{Targets: scope.Targets},
			})
		}
	}
	for owner, r := range s.Installed {
		if reported[owner] {
			continue
		}
		targets := r.Settings.Targets
		if m, ok := moves[owner]; ok && m.conflict == "" {
			// Its new targets are taken already, or a rival could be installed there while it moves.
			targets = slices.Concat(targets, m.targets)
		}
		running = append(running, resolver.Installed{
			Namespace:     owner.Namespace,
			Bundle:        r.Light(),
			AllNamespaces: r.WatchesAllNamespaces(),
			Scope:         &resolver.Scope{Targets: targets},
		})
	}
	return running
}

func watchesAllNamespaces(scope install.Scope, b *catalog.Bundle) bool {
	if scope.SetsTargets() {
		return len(scope.Targets) == 0
	}
	return install.Supports(b, catalog.AllNamespaces)
}

// unclaimedRuntimeClasses leaves out a class that is being adopted, which is a package's before it has its label.
func (s *Snapshot) unclaimedRuntimeClasses() []string {
	classes := slices.Clone(s.Facts.RuntimeClasses)
	for _, r := range s.Installed {
		for _, ref := range r.OfKind(kube.RuntimeClass) {
			classes = slices.DeleteFunc(classes, func(name string) bool { return name == ref.Name })
		}
	}
	return classes
}

// schedulers returns those that run by other means. A tenant's lease does not count, or it could stand in for any.
func (s *Snapshot) schedulers() []string {
	schedulers := slices.Clone(s.Facts.Schedulers)
	for _, lease := range s.Facts.Leases {
		if s.Scopes[lease.Namespace].ServiceAccount == "" {
			schedulers = append(schedulers, lease.Name)
		}
	}
	return schedulers
}

func (s *Snapshot) subscription(request *install.Request) resolver.Subscription {
	subscription := request.ForResolver(s.Catalogs...)
	if subscription.Hold == "" {
		subscription.Hold = s.hold(request)
	}
	if r := s.Installed[request.Owner]; r != nil {
		for _, name := range r.Avoid {
			if s.asksToRetry(request, r, name) {
				continue
			}
			const reason = "failed, and was rolled back; " +
				"to go on, pin spec.version to it, or wait for a version that skips it"
			failed := resolver.PassedOver{Bundle: name, Reason: reason}
			subscription.Avoid = append(subscription.Avoid, failed)
		}
	}
	subscription.Avoid = append(subscription.Avoid, s.avoidYoung(request)...)
	return subscription
}

// asksToRetry reports whether a request has been pinned to a bundle since that was rolled back.
func (s *Snapshot) asksToRetry(request *install.Request, r *revision.Revision, bundleName string) bool {
	pinned, isExact := request.ExactVersion()
	if !isExact || r.AvoidedFor == "" || r.AvoidedFor == request.SpecHash {
		return false
	}
	b := s.bundleOf(request, bundleName)
	return b != nil && b.Version.EQ(pinned)
}

// hold says why an install that is not paused stays as it is whatever its catalog offers, if it does.
func (s *Snapshot) hold(request *install.Request) string {
	r := s.Installed[request.Owner]
	scope := s.scope(request)
	switch {
	case s.Damaged[request.Owner] != "":
		return s.Damaged[request.Owner]
	case r.IsDetachedFrom(request):
		return "it is being detached"
	case s.Unread[request.Name()] != nil:
		return s.Unread[request.Name()].Error()
	case s.inherited(request) != nil:
		return "it is being taken over from OLM"
	case scope.Fault != "":
		return scope.Fault
	case request.Upgrade.Fault != "":
		return request.Upgrade.Fault
	case r.Holds(request):
		return "it was rolled back, and its spec has not changed since"
	case r != nil && scope.NotUpgradeable[r.Bundle.Name] != "":
		return fmt.Sprintf("the operator says that it is not upgradeable (%s)", scope.NotUpgradeable[r.Bundle.Name])
	default:
		return ""
	}
}
