// Package nodes sets nodes up for a package of runtime classes, proves classes
// and schedulers with probe pods, and undoes the set-up again.
//
// All progress is in the cluster, so a restart loses none:
//
//   - A node's [install.Owner.SetupLabel] lets the package's DaemonSet start a pod there.
//     That DaemonSet replaces only the pods that are deleted, so an upgrade too goes node by node.
//   - Its [install.Owner.ReadyLabel] says that it is done. The package's classes select that label.
//   - Its [install.Owner.ProofAnnotation] holds the result of each probe.
//
// [Next] is a pure function from a [Job] and a [Snapshot] to the next [Actions], which a [Client] carries out.
package nodes

import (
	"cmp"
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// defaultProbeImage only waits. Most nodes have it already, since each of their pods begins with it.
const defaultProbeImage = "registry.k8s.io/pause:3.10"

// A Job is what one revision asks of the nodes.
type Job struct {
	Owner      install.Owner
	Revision   int64
	Classes    []*nodev1.RuntimeClass
	Schedulers []string
	// Setup is nil for a package that sets nothing up, and Probe if no proof is asked for.
	Setup *appsv1.DaemonSet
	Probe *install.Probe
	// StandIns names the class to probe in place of each that selects only the nodes that are done.
	StandIns map[string]string
	// PullSecrets are for the probe's image.
	PullSecrets []corev1.LocalObjectReference

	// Timeout is how long a node's set-up, or one probe, may take.
	Timeout time.Duration
	// WorkloadsReady is set once the revision's other workloads are, such as its scheduler.
	WorkloadsReady bool
	// WasHealthy is set once the revision has been. A node that fails from then on holds up no other.
	WasHealthy bool
}

// ReadJob takes the objects as they are live, since that is what nodes and pods go by.
func ReadJob(ctx context.Context, c client.Reader, r *revision.Revision) (*Job, error) {
	job := &Job{Owner: r.Owner, Revision: r.Number, StandIns: map[string]string{}}
	for _, scheduler := range r.Light().ProvidedSchedulers() {
		job.Schedulers = append(job.Schedulers, scheduler.Name)
	}
	for _, ref := range r.OfKind(kube.RuntimeClass) {
		class := &nodev1.RuntimeClass{}
		if err := c.Get(ctx, ref.Key(), class); err != nil {
			return nil, err
		}
		if original := class.Annotations[kube.StandsInAnnotation]; original != "" {
			job.StandIns[original] = class.Name
		} else {
			job.Classes = append(job.Classes, class)
		}
	}
	if r.NodeSetup != nil {
		job.Setup = &appsv1.DaemonSet{}
		if err := c.Get(ctx, r.NodeSetup.Key(), job.Setup); err != nil {
			return nil, err
		}
	}

	if r.Settings.Probe != nil {
		probe := *r.Settings.Probe
		probe.Image = r.Settings.Mirrors.Rewrite(cmp.Or(probe.Image, defaultProbeImage))
		job.Probe = &probe
	}
	if config := r.Settings.Config; config != nil {
		job.PullSecrets = config.ImagePullSecrets
	}
	return job, nil
}

// ownSelector returns the labels that a class's author has asked of its nodes.
func (j Job) ownSelector(class *nodev1.RuntimeClass) map[string]string {
	selector := map[string]string{}
	for key, value := range schedulingOf(class).NodeSelector {
		if key != j.Owner.ReadyLabel() {
			selector[key] = value
		}
	}
	return selector
}

func schedulingOf(class *nodev1.RuntimeClass) *nodev1.Scheduling {
	return cmp.Or(class.Scheduling, &nodev1.Scheduling{})
}
