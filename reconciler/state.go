package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// A Revision is one plan that was applied.
type Revision struct {
	Namespace string    `json:"namespace"`
	Package   string    `json:"package"`
	Number    int64     `json:"number"`
	Time      time.Time `json:"time"`
	Bundle    string    `json:"bundle"`
	Version   string    `json:"version"`
	Catalog   string    `json:"catalog"`
	Channel   string    `json:"channel,omitempty"`
	// Reason says why it was made, and Summary what it changed.
	Reason  string `json:"reason"`
	Summary string `json:"summary"`
	// Objects names what it owns, each as in "Deployment shop/ledger".
	Objects []string `json:"objects"`
}

// History returns the revisions that are kept of a Subscription, oldest first.
func (c *Cluster) History(ctx context.Context, namespace, name string) ([]Revision, error) {
	owner, err := c.owner(ctx, namespace, name)
	return c.history(owner), err
}

func (c *Cluster) history(owner kube.Owner) []Revision {
	history := []Revision{}
	for _, r := range c.engine.Store.All(owner) {
		entry := Revision{
			Namespace: owner.Namespace, Package: owner.Package, Number: r.Number, Time: r.Time, Bundle: r.Bundle.Name, Version: r.Bundle.Version,
			Catalog: r.Catalog.String(), Channel: r.Channel, Reason: r.Reason, Summary: r.Summary,
		}
		for _, ref := range r.Objects {
			entry.Objects = append(entry.Objects, ref.String())
		}
		history = append(history, entry)
	}
	return history
}

// A Status follows a Subscription from its catalog to its pods.
type Status struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Installed string `json:"installed,omitempty"`
	Ready     bool   `json:"ready"`
	// Stages ends with the first that is blocked, if any is.
	Stages []Stage  `json:"stages"`
	Notes  []string `json:"notes,omitempty"`
}

// A Stage is one of catalog, resolution, pull, approval, apply and pods.
type Stage struct {
	Name string `json:"name"`
	// Blocker says what is wrong, and how to fix it. It is empty if nothing is.
	Blocker string `json:"blocker,omitempty"`
}

// Status returns that of one Subscription or, with no name, of all in a namespace or in the cluster.
func (c *Cluster) Status(ctx context.Context, namespace, name string) ([]Status, error) {
	subscriptions, err := engine.Subscriptions(ctx, c.engine.Client, client.InNamespace(namespace))
	if name != "" && err == nil {
		var sub *v1alpha1.Subscription
		if sub, err = c.find(ctx, namespace, name); err == nil {
			subscriptions = []v1alpha1.Subscription{*sub}
		}
	}
	var sources v1alpha1.CatalogSourceList
	if err := cmp.Or(err, engine.List(ctx, c.engine.Client, &sources)); err != nil {
		return nil, err
	}
	statuses := []Status{}
	for i := range subscriptions {
		statuses = append(statuses, walk(&subscriptions[i], sources.Items))
	}
	return statuses, nil
}

func walk(sub *v1alpha1.Subscription, sources []v1alpha1.CatalogSource) Status {
	find := func(conditions []metav1.Condition, conditionType string, status metav1.ConditionStatus, reasons ...string) string {
		if c := meta.FindStatusCondition(conditions, conditionType); c != nil && c.Status == status && (reasons == nil || slices.Contains(reasons, c.Reason)) {
			return c.Message
		}
		return ""
	}
	raised := func(conditionType string) string {
		return find(sub.Status.Conditions, conditionType, metav1.ConditionTrue)
	}
	unready := func(reasons ...string) string {
		return find(sub.Status.Conditions, v1alpha1.Ready, metav1.ConditionFalse, reasons...)
	}
	catalogFault := raised(v1alpha1.CatalogSourcesUnhealthy)
	for _, cs := range sources {
		if why := find(cs.Status.Conditions, v1alpha1.Ready, metav1.ConditionFalse); why != "" && engine.NameOf(&cs) == engine.Subscribe(sub).Catalog {
			catalogFault = fmt.Sprintf("CatalogSource %s: %s", engine.NameOf(&cs), why)
		}
	}
	s := Status{Namespace: sub.Namespace, Name: sub.Name, Installed: sub.Status.InstalledCSV, Ready: meta.IsStatusConditionTrue(sub.Status.Conditions, v1alpha1.Ready)}
	// A stale catalog blocks nothing that is running, and must not hide what does.
	if s.Installed != "" {
		s.Notes, catalogFault = []string{catalogFault}, ""
	}
	s.Stages = []Stage{
		{"catalog", catalogFault}, {"resolution", unready(v1alpha1.ResolutionFailed)}, {"pull", raised(v1alpha1.BundleUnpackFailed)},
		{"approval", raised(v1alpha1.InstallPlanPending)}, {"apply", unready("Blocked", "ApplyFailed", "Waiting")}, {"pods", unready()},
	}
	if sub.Status.ObservedGeneration != sub.Generation {
		s.Ready, s.Stages = false, []Stage{{"controller", "it has not looked at the latest spec; check that it runs, with kubectl get pods -n " + kube.Namespace}}
	}
	if i := slices.IndexFunc(s.Stages, func(stage Stage) bool { return stage.Blocker != "" }); i >= 0 {
		s.Stages = s.Stages[:i+1]
	}
	s.Notes = slices.DeleteFunc(append(s.Notes, raised(v1alpha1.UpgradeHeld), raised(v1alpha1.Deprecated), find(sub.Status.Conditions, v1alpha1.NodesAvailable, metav1.ConditionFalse)),
		func(note string) bool { return note == "" })
	return s
}

// ServiceCAExpiry returns when the service CA ends unless it is rotated. It is zero if none has been needed yet.
func (c *Cluster) ServiceCAExpiry(ctx context.Context) (time.Time, error) {
	return serviceca.Expiry(ctx, c.engine.Client)
}

// State is all that Chandler knows of a cluster. It holds no Secret's data, and no spec.config.
type State struct {
	// Version is that of this format. Fields may be added without a new one.
	Version         int                      `json:"version"`
	CatalogSources  []v1alpha1.CatalogSource `json:"catalogSources"`
	Subscriptions   []v1alpha1.Subscription  `json:"subscriptions"`
	Statuses        []Status                 `json:"statuses"`
	Revisions       []Revision               `json:"revisions"`
	ServiceCAExpiry time.Time                `json:"serviceCAExpiry,omitzero"`
}

// State gathers it.
func (c *Cluster) State(ctx context.Context) (State, error) {
	var sources v1alpha1.CatalogSourceList
	subscriptions, errSubscriptions := engine.Subscriptions(ctx, c.engine.Client)
	expiry, errCA := c.ServiceCAExpiry(ctx)
	state := State{Version: 1, ServiceCAExpiry: expiry}
	if err := cmp.Or(errSubscriptions, errCA, engine.List(ctx, c.engine.Client, &sources)); err != nil {
		return state, err
	}
	// The variables in a config may be credentials, and kubectl's annotation repeats them.
	brief := func(m metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Name, Labels: m.Labels, Generation: m.Generation, CreationTimestamp: m.CreationTimestamp}
	}
	for _, cs := range sources.Items {
		cs.ObjectMeta = brief(cs.ObjectMeta)
		state.CatalogSources = append(state.CatalogSources, cs)
	}
	for _, sub := range subscriptions {
		sub.ObjectMeta, sub.Spec.Config = brief(sub.ObjectMeta), nil
		state.Subscriptions, state.Statuses = append(state.Subscriptions, sub), append(state.Statuses, walk(&sub, sources.Items))
	}
	for _, r := range c.engine.Store.Installed() {
		state.Revisions = append(state.Revisions, c.history(r.Owner)...)
	}
	return state, nil
}
