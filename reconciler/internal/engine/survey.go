package engine

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	olmv2 "github.com/operator-framework/api/pkg/operators/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Source is a CatalogSource, as it was last read.
type Source struct {
	Name     resolver.Name
	Priority int
	Secrets  []string
	Client   *catalogclient.Client
	// Snapshot is the last good one, and Err why the latest read failed.
	Snapshot *catalogclient.Snapshot
	Err      error
}

// A Question is what to survey.
type Question struct {
	// Subscriptions is all of them, in order of namespace and name.
	Subscriptions []v1alpha1.Subscription
	Sources       []Source
	// OperatorGroups are those that are proposed, and not yet in the cluster.
	OperatorGroups []olmv1.OperatorGroup
	// HealthTimeout is how long one hop of an upgrade may keep the next waiting.
	HealthTimeout time.Duration
}

// A Survey is the resolver's answer for the whole cluster.
type Survey struct {
	Question
	resolver.Result
	Facts     *Facts
	groups    map[string]group
	inherited map[resolver.Name]*unstructured.Unstructured
	holds     map[resolver.Name]string
	key       string
}

// NameOf returns an object's name as the resolver has it.
func NameOf(o metav1.Object) resolver.Name {
	return resolver.Name{Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Subscribe returns a Subscription as the resolver has it.
func Subscribe(s *v1alpha1.Subscription) resolver.Subscription {
	config := cmp.Or(s.Spec.Config, &v1alpha1.Config{})
	return resolver.Subscription{
		Name: NameOf(s), Catalog: resolver.Name{Namespace: cmp.Or(s.Spec.SourceNamespace, s.Namespace), Name: s.Spec.Source},
		Package: s.Spec.Package, Channel: s.Spec.Channel, Version: s.Spec.Version, StartingCSV: s.Spec.StartingCSV,
		RuntimeClass: config.RuntimeClassName, Scheduler: config.SchedulerName,
	}
}

// Survey resolves, unless nothing that bears on the answer has changed since it last did.
func (e *Engine) Survey(ctx context.Context, q Question) (*Survey, error) {
	s := &Survey{Question: q, holds: map[resolver.Name]string{}}
	var conditions olmv2.OperatorConditionList
	var errFacts, errGroups, errInherited error
	s.Facts, errFacts = e.Facts(ctx)
	s.groups, errGroups = e.readGroups(ctx, q.OperatorGroups)
	s.inherited, errInherited = e.findInherited(ctx, q.Subscriptions)
	if err := cmp.Or(errFacts, errGroups, errInherited, List(ctx, e.Cache, &conditions)); err != nil {
		return nil, err
	}
	request := resolver.Request{GlobalNamespace: kube.Namespace, Cluster: s.Facts.Cluster}
	for i := range q.Subscriptions {
		request.Subscriptions = append(request.Subscriptions, e.subscribe(s, &q.Subscriptions[i], conditions.Items))
		s.holds[request.Subscriptions[i].Name] = request.Subscriptions[i].Hold
		if csv := s.inherited[NameOf(&q.Subscriptions[i])]; csv != nil {
			request.Installed = append(request.Installed, Running(kube.As[olm.ClusterServiceVersion](csv), q.Subscriptions[i].Spec.Package))
		}
	}
	for name, g := range s.groups {
		request.Namespaces = append(request.Namespaces, g.namespace(name))
	}
	inputs := []string{s.Facts.hash, kube.Hash(request.Subscriptions), kube.Hash(s.groups)}
	for _, source := range q.Sources {
		c, state := resolver.Catalog{Name: source.Name, Priority: source.Priority, Err: source.Err}, fmt.Sprint(source.Err)
		if source.Snapshot != nil {
			c.Index, c.Err, state = source.Snapshot.Index(), nil, source.Snapshot.Digest
		}
		request.Catalogs, inputs = append(request.Catalogs, c), append(inputs, fmt.Sprint(source.Name, source.Priority, state))
	}
	installed := e.Store.Installed()
	for _, r := range installed {
		inputs = append(inputs, fmt.Sprint(r.Owner, r.Number, r.Time.UnixNano()))
	}
	e.mutex.Lock()
	defer e.mutex.Unlock()
	if s.key = kube.Hash(inputs); e.last != nil && e.last.key == s.key {
		s.Result = e.last.Result
		return s, nil
	}
	for _, r := range installed {
		request.Installed = append(request.Installed, resolver.Installed{Namespace: r.Owner.Namespace, Bundle: r.Light(), AllNamespaces: len(r.Settings.Targets) == 0})
	}
	request.Cluster.RuntimeClasses = slices.DeleteFunc(slices.Clone(s.Facts.RuntimeClasses), func(name string) bool {
		// An adopted class is a package's before it has its label.
		return e.Store.Claimant(kube.Ref{APIVersion: "node.k8s.io/v1", Kind: kube.RuntimeClass, Name: name}, kube.Owner{}) != nil
	})
	var err error
	if s.Result, err = resolver.Resolve(ctx, request); err == nil {
		e.last = s
	}
	return s, err
}

func (e *Engine) subscribe(s *Survey, sub *v1alpha1.Subscription, conditions []olmv2.OperatorCondition) resolver.Subscription {
	subscription, r := Subscribe(sub), e.Store.Latest(kube.OwnerOf(sub))
	switch subscription.Hold = s.groups[sub.Namespace].Fault; {
	case sub.Spec.Paused:
		subscription.Hold = "it is paused"
	case s.Inherits(subscription.Name):
		subscription.Hold = "it is being taken over from OLM"
	case r == nil || subscription.Hold != "":
	case r.Holds(sub):
		subscription.Hold = "it was rolled back, and its spec has not changed since"
	case r.Intermediate && sub.Status.HealthyRevision != r.Number && s.Facts.HasNodes && time.Since(r.Time) < s.HealthTimeout:
		subscription.Hold = "this step of its upgrade has yet to become ready"
	default:
		subscription.Hold = refusal(r, conditions)
	}
	for i := 0; r != nil && i < len(r.Avoid); i++ {
		subscription.Avoid = append(subscription.Avoid, resolver.PassedOver{Bundle: r.Avoid[i], Reason: "failed, and was rolled back"})
	}
	return subscription
}

// refusal returns what an operator says against being upgraded, unless an administrator has overridden that.
func refusal(r *revision.Revision, conditions []olmv2.OperatorCondition) string {
	for _, c := range conditions {
		if c.Namespace != r.Owner.Namespace || c.Name != r.Bundle.Name {
			continue
		}
		upgradeable := cmp.Or(meta.FindStatusCondition(c.Spec.Overrides, olmv2.Upgradeable), meta.FindStatusCondition(c.Spec.Conditions, olmv2.Upgradeable))
		if upgradeable != nil && upgradeable.Status == metav1.ConditionFalse {
			return fmt.Sprintf("the operator says that it is not upgradeable (%s)", cmp.Or(upgradeable.Message, upgradeable.Reason))
		}
	}
	return ""
}

// Hold says why a Subscription stays as it is whatever its catalog offers, if it does.
func (s *Survey) Hold(name resolver.Name) string { return s.holds[name] }

// Subscription returns the one of that name, or nil.
func (s *Survey) Subscription(name resolver.Name) *v1alpha1.Subscription {
	if i := slices.IndexFunc(s.Subscriptions, func(sub v1alpha1.Subscription) bool { return NameOf(&sub) == name }); i >= 0 {
		return &s.Subscriptions[i]
	}
	return nil
}

// Source returns the one of that name. If there is none, its Err says so.
func (s *Survey) Source(name resolver.Name) Source {
	if i := slices.IndexFunc(s.Sources, func(source Source) bool { return source.Name == name }); i >= 0 {
		return s.Sources[i]
	}
	return Source{Name: name, Err: fmt.Errorf("there is no CatalogSource %s", name)}
}

// Outcome returns a Subscription's choice, or else its failure.
func (s *Survey) Outcome(name resolver.Name) (*resolver.Choice, *resolver.Explanation) {
	for _, failure := range s.Failures {
		if failure.Subscription == name {
			return nil, failure
		}
	}
	for choice := range s.Choices() {
		if choice.Subscription == name {
			return &choice, nil
		}
	}
	return nil, nil
}

// Pending returns the group that a Subscription has to see carried out next: the
// one with its own change, or else one that brings back a dependency it has lost.
func (s *Survey) Pending(name resolver.Name) (resolver.Group, bool) {
	own, _ := s.Outcome(name)
	for i := 0; own != nil && i < len(s.Groups); i++ {
		if slices.ContainsFunc(s.Groups[i].Choices, func(c resolver.Choice) bool {
			return c.Changes() && (c.Subscription == name || !own.Changes() && c.Generated && slices.Contains(own.Requires, c.Subscription))
		}) {
			return s.Groups[i], true
		}
	}
	return resolver.Group{}, false
}
