package pending

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// clockSlack allows for the clock of the machine that a command runs on.
const clockSlack = 15 * time.Second

type lease struct {
	client.ObjectKey
	isHeld bool
}

func (e *Explainer) checkScheduler(ctx context.Context, pod *corev1.Pod) (cause, error) {
	name := pod.Spec.SchedulerName
	if name == corev1.DefaultSchedulerName || e.Store == nil || slices.Contains(e.Schedulers, name) {
		return cause{}, nil
	}
	leases, err := e.leases.get(func() ([]lease, error) { return e.readLeases(ctx) })
	if err != nil {
		return cause{}, err
	}

	installed := e.Store.Sorted()
	i := slices.IndexFunc(installed, func(r *revision.Revision) bool { return providesScheduler(r, name) })
	if i >= 0 {
		return checkLeader(installed[i], pod, leases), nil
	}

	// By custom, a scheduler holds a lease of its own name.
	i = slices.IndexFunc(leases, func(l lease) bool { return l.Name == name })
	switch {
	case i >= 0 && !leases[i].isHeld:
		const format = "the scheduler %s has no leader, since nothing holds the Lease %s; see to its pods"
		return causef(noLeader, format, name, leases[i].ObjectKey), nil
	case i >= 0 || schedulersWords(pod) != "":
		return cause{}, nil
	}

	known := append([]string{corev1.DefaultSchedulerName}, e.Schedulers...)
	for _, r := range installed {
		for _, scheduler := range r.Light().ProvidedSchedulers() {
			known = append(known, scheduler.Name)
		}
	}
	const format = "there is no scheduler %q; install a package that provides it, or change the pod's schedulerName%s"
	return causef(noSuchScheduler, format, name, spelling.Hint(name, known)), nil
}

// checkLeader is for a scheduler that a package provides.
func checkLeader(provider *revision.Revision, pod *corev1.Pod, leases []lease) cause {
	owner := provider.Owner
	leaseNames := []string{kube.SchedulerLease(owner.Namespace, owner.Package), pod.Spec.SchedulerName}
	isLeader := func(l lease) bool { return l.isHeld && slices.Contains(leaseNames, l.Name) }
	// A chart's scheduler may hold any lease or none, so there only a pod that was never looked at tells.
	mayRunUnseen := provider.Light().Chart() != nil && schedulersWords(pod) != ""
	if slices.ContainsFunc(leases, isLeader) || mayRunUnseen {
		return cause{}
	}
	const format = "the scheduler %s has no leader; to see whether %s has pods that run, try kubectl get pods -n %s"
	return causef(noLeader, format, pod.Spec.SchedulerName, owner.Package, owner.Namespace)
}

func (e *Explainer) readLeases(ctx context.Context) ([]lease, error) {
	var list coordinationv1.LeaseList
	notOfNodes := fields.OneTermNotEqualSelector("metadata.namespace", corev1.NamespaceNodeLease)
	if err := e.Cluster.List(ctx, &list, client.MatchingFieldsSelector{Selector: notOfNodes}); err != nil {
		return nil, fmt.Errorf("cannot list the leases: %w", err)
	}
	var leases []lease
	for _, item := range list.Items {
		spec := item.Spec
		lasts := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0))*time.Second + clockSlack
		isFresh := spec.RenewTime != nil && time.Since(spec.RenewTime.Time) < lasts
		key := client.ObjectKeyFromObject(&item)
		leases = append(leases, lease{ObjectKey: key, isHeld: isFresh && ptr.Deref(spec.HolderIdentity, "") != ""})
	}
	return leases, nil
}
