package reconciler

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Status follows a Subscription or a ClusterExtension from its catalog to its pods.
// If that has gone and its uninstall is held up, Name is the package's, and Reason is "Uninstalling".
type Status struct {
	// Extension is set for a ClusterExtension. Namespace is then the one that it installs in.
	Extension bool   `json:"extension,omitempty"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Installed string `json:"installed,omitempty"`
	Ready     bool   `json:"ready"`
	// Reason is that of the condition Ready. It is empty until the controller has looked at the latest spec.
	Reason   string            `json:"reason,omitempty"`
	Package  string            `json:"package"`
	Versions v1alpha1.Versions `json:"versions,omitzero"`
	Revision int64             `json:"revision,omitempty"`
	// PendingInstallPlan names the one that waits for approval, if any does.
	PendingInstallPlan string    `json:"pendingInstallPlan,omitempty"`
	NextUpgradeTime    time.Time `json:"nextUpgradeTime,omitzero"`
	// Conditions has the reason of each other condition that is true, by its type.
	Conditions map[string]string `json:"conditions,omitempty"`
	// Stages ends with the first that is blocked, if any is.
	Stages []Stage  `json:"stages"`
	Notes  []string `json:"notes,omitempty"`
	// ChartNotes are a chart's own words to whoever has installed it.
	ChartNotes string `json:"chartNotes,omitempty"`
	// PendingPods are those, in any namespace, that wait for one of the package's runtime classes or schedulers.
	PendingPods []PendingPod `json:"pendingPods,omitempty"`
}

// A Stage is one of catalog, resolution, pull, approval, apply and pods.
// A fault that comes before them all has the only stage, which is controller, record or uninstall.
type Stage struct {
	Name string `json:"name"`
	// Blocker says what is wrong, and how to fix it. It is empty if nothing is.
	Blocker string `json:"blocker,omitempty"`
}

// Status returns that of one Subscription or, with no name, of all in a namespace or in the cluster. Here and in every
// other method, a ClusterExtension counts as in the namespace that it installs in, or is named "clusterextension/NAME".
func (c *Cluster) Status(ctx context.Context, namespace, name string) ([]Status, error) {
	subscriptions, err := c.selectRequesters(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	statuses := []Status{}
	if c.isTenant {
		// The Subscription's own status has all that matters.
		for i := range subscriptions {
			statuses = append(statuses, statusOf(subscriptions[i], nil, revision.Record{}))
		}
		return statuses, nil
	}

	sources, err := c.listAllSources(ctx)
	if err != nil {
		return nil, err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return nil, err
	}
	explainer := c.newExplainer(planner.Store)
	for _, sub := range subscriptions {
		record := planner.Store.Record(sub.owner())
		status := statusOf(sub, sources, record)
		status.PendingPods, err = explainer.UsersOf(ctx, record.Latest())
		if err != nil {
			return nil, err
		}
		statuses = append(statuses, status)
	}
	if name != "" {
		return statuses, nil
	}

	everywhere := subscriptions
	if namespace != "" {
		everywhere, err = c.allRequesters(ctx)
		if err != nil {
			return nil, err
		}
	}
	leaving, err := c.unfinishedUninstalls(ctx, planner, everywhere, namespace)
	if err != nil {
		return nil, err
	}
	return append(statuses, leaving...), nil
}

func (c *Cluster) selectRequesters(ctx context.Context, namespace, name string) ([]requester, error) {
	if name == "" {
		return c.listRequesters(ctx, namespace)
	}
	sub, err := c.find(ctx, namespace, name)
	if err != nil {
		return nil, err
	}
	return []requester{sub}, nil
}

// conditions reads the messages of a status.
type conditions []metav1.Condition

// when returns the message of a condition that has some status, and else nothing.
func (c conditions) when(conditionType string, status metav1.ConditionStatus) string {
	if !meta.IsStatusConditionPresentAndEqual(c, conditionType, status) {
		return ""
	}
	return meta.FindStatusCondition(c, conditionType).Message
}

func (c conditions) raised(conditionType string) string {
	return c.when(conditionType, metav1.ConditionTrue)
}

// unready returns why Ready is false, provided that its reason is among those given, if any are.
func (c conditions) unready(reasons ...install.Reason) string {
	ready := meta.FindStatusCondition(c, v1alpha1.Ready)
	if ready == nil || len(reasons) > 0 && !slices.Contains(reasons, install.Reason(ready.Reason)) {
		return ""
	}
	return c.when(v1alpha1.Ready, metav1.ConditionFalse)
}

func statusOf(sub requester, sources []v1alpha1.CatalogSource, record revision.Record) Status {
	c := conditions(sub.Status.Conditions)
	isObserved := sub.Status.ObservedGeneration == sub.Generation
	status := fieldsOf(sub, isObserved)
	status.ChartNotes = sub.Status.Notes

	var notes []string
	catalogBlocker := catalogFault(sub, sources)
	if status.Installed != "" || status.Revision > 0 {
		// A stale catalog blocks nothing that is running or recorded, and must not hide what does.
		notes = append(notes, catalogBlocker)
		catalogBlocker = ""
	}
	notes = append(notes,
		c.raised(v1alpha1.UpgradeScheduled),
		c.raised(v1alpha1.UpgradeHeld),
		c.raised(v1alpha1.Deprecated),
	)
	if status.Ready {
		// It runs, but cannot be upgraded.
		notes = append(notes, c.raised(v1alpha1.ResolutionFailed))
	}
	// Ready may have said the same.
	nodes := meta.FindStatusCondition(c, v1alpha1.NodesAvailable)
	if nodes != nil && !strings.Contains(c.unready(), nodes.Message) {
		notes = append(notes, nodes.Message)
	}
	notes = append(notes, gapsInHistory(record)...)
	status.Notes = slices.DeleteFunc(notes, func(note string) bool { return note == "" })

	switch {
	case !isObserved:
		const blocker = "it has not looked at the latest spec; check that it runs, with kubectl get pods -n "
		status.Stages = []Stage{{"controller", blocker + kube.Namespace}}
	case c.unready(install.RecordDamaged) != "":
		status.Stages = []Stage{{"record", c.unready()}}
	default:
		status.Stages = upToFirstBlocked([]Stage{
			{"catalog", catalogBlocker},
			{"resolution", c.unready(install.ResolutionFailed)},
			{"pull", c.raised(v1alpha1.BundleUnpackFailed)},
			{"approval", c.raised(v1alpha1.InstallPlanPending)},
			{"apply", c.unready(install.Blocked, install.ApplyFailed, install.Waiting)},
			{"pods", c.unready()},
		})
	}
	return status
}

// fieldsOf returns the part of a status that is for programs.
func fieldsOf(sub requester, isObserved bool) Status {
	status := Status{
		Extension:  sub.extension != nil,
		Namespace:  sub.Namespace,
		Name:       sub.Name,
		Package:    sub.Spec.Package,
		Installed:  sub.Status.InstalledCSV,
		Versions:   sub.Status.Versions,
		Revision:   sub.Status.Revision,
		Conditions: map[string]string{},
	}
	if next := sub.Status.NextUpgradeTime; next != nil {
		status.NextUpgradeTime = next.Time
	}
	for _, condition := range sub.Status.Conditions {
		isTrue := condition.Status == metav1.ConditionTrue
		switch {
		case condition.Type == v1alpha1.Ready && isObserved:
			status.Ready = isTrue
			status.Reason = condition.Reason
		case condition.Type != v1alpha1.Ready && isTrue:
			status.Conditions[condition.Type] = condition.Reason
		}
	}
	if ref := sub.Status.InstallPlanRef; ref != nil && status.Conditions[v1alpha1.InstallPlanPending] != "" {
		status.PendingInstallPlan = ref.Name
	}
	return status
}

// catalogFault prefers the CatalogSource's own account, which knows of its image and its pod.
func catalogFault(sub requester, sources []v1alpha1.CatalogSource) string {
	request := sub.request()
	for i := range sources {
		why := conditions(sources[i].Status.Conditions).unready()
		if source := catalogsource.Unread(&sources[i]); why != "" && request.Selects(source) {
			return fmt.Sprintf("%s: %s", install.CatalogTitle(source.Name), why)
		}
	}
	return conditions(sub.Status.Conditions).raised(v1alpha1.CatalogSourcesUnhealthy)
}

// gapsInHistory tells of the earlier revisions that cannot be read.
func gapsInHistory(record revision.Record) []string {
	var notes []string
	for _, u := range record.Unreadable {
		if u.Number < record.Latest().ID().Number {
			const format = "revision %d cannot be rolled back to, since the Secret %s/%s is unreadable; " +
				"restore it from a backup, or delete it"
			notes = append(notes, fmt.Sprintf(format, u.Number, kube.Namespace, u.Secret))
		}
	}
	return notes
}

func upToFirstBlocked(stages []Stage) []Stage {
	for i, stage := range stages {
		if stage.Blocker != "" {
			return stages[:i+1]
		}
	}
	return stages
}
