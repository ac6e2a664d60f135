package pending

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	resourcehelpers "k8s.io/component-helpers/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
)

// checkSandbox is for a pod that has a node. Only an event says that its runtime has refused it.
func (e *Explainer) checkSandbox(ctx context.Context, pod *corev1.Pod) (cause, error) {
	hasSandbox := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	})
	if hasSandbox {
		return cause{}, nil
	}
	if e.refusals == nil {
		e.refusals = map[string]map[types.UID]string{}
	}
	if e.refusals[pod.Namespace] == nil {
		refusals, err := nodes.Refusals(ctx, e.Cluster, pod.Namespace, nodes.SandboxRefused)
		if err != nil {
			return cause{}, err
		}
		e.refusals[pod.Namespace] = refusals
	}

	refusal := e.refusals[pod.Namespace][pod.UID]
	isSaid := func(words string) bool { return strings.Contains(refusal, words) }
	switch {
	case refusal == "":
		return cause{}, nil
	case pod.Spec.RuntimeClassName != nil && slices.ContainsFunc(handlerRefusals, isSaid):
		const format = "node %s lacks the handler of the class %s (%s); set it up, or have the class select others"
		return causef(noNodeWithHandler, format, pod.Spec.NodeName, *pod.Spec.RuntimeClassName, refusal), nil
	default:
		return causef(other, "node %s cannot start it: %s", pod.Spec.NodeName, refusal), nil
	}
}

// handlerRefusals are in what containerd and CRI-O say of a handler that they do not have.
var handlerRefusals = []string{"no runtime for", "runtime handler"}

// checkClass is for a pod that has no node.
func (e *Explainer) checkClass(ctx context.Context, pod *corev1.Pod) (cause, error) {
	if pod.Spec.RuntimeClassName == nil {
		return cause{}, nil
	}
	name := *pod.Spec.RuntimeClassName
	class := &nodev1.RuntimeClass{}
	err := e.Cluster.Get(ctx, client.ObjectKey{Name: name}, class)
	if apierrors.IsNotFound(err) {
		return causef(noNodeWithHandler, "the class %s no longer exists; install it again", name), nil
	}
	if err != nil {
		return cause{}, err
	}
	all, err := e.nodes.get(func() ([]corev1.Node, error) {
		var list corev1.NodeList
		err := e.Cluster.List(ctx, &list)
		return list.Items, err
	})
	if err != nil {
		return cause{}, err
	}

	// The class's labels have been added to the pod's own.
	var ofClass map[string]string
	if class.Scheduling != nil {
		ofClass = class.Scheduling.NodeSelector
	}
	asksFor := kube.NodeSelector(pod.Spec, slices.Collect(maps.Keys(ofClass))...)
	wanted := slices.DeleteFunc(slices.Clone(all), func(node corev1.Node) bool { return !asksFor(&node) })
	if len(wanted) == 0 && len(all) > 0 {
		return cause{}, nil
	}

	exist, why := nodes.Candidates(class, wanted)
	if exist {
		return e.checkOverhead(ctx, pod, wanted)
	}
	if owner := install.LabelledOwner(class); ofClass[owner.ReadyLabel()] != "" {
		why = fmt.Sprintf("none is set up for it; run chandler status -n %s %s", owner.Namespace, owner.Package)
	}
	return causef(noNodeWithHandler, "no node that the pod may use can run the class %s: %s", name, why), nil
}

// checkOverhead finds a pod that some node has room for, but none once the class's overhead is added.
func (e *Explainer) checkOverhead(ctx context.Context, pod *corev1.Pod, all []corev1.Node) (cause, error) {
	if len(pod.Spec.Overhead) == 0 {
		return cause{}, nil
	}
	used, err := e.used.get(func() (map[string]corev1.ResourceList, error) { return e.readUse(ctx) })
	if err != nil {
		return cause{}, err
	}
	own := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{ExcludeOverhead: true})
	whole := resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{})
	selects := kube.NodeSelector(pod.Spec)

	var found cause
	for i := range all {
		node := &all[i]
		if !selects(node) || node.Spec.Unschedulable || !nodes.Tolerates(pod.Spec.Tolerations, node) {
			continue
		}
		free := freeOn(node, used[node.Name])
		lacking := firstLacking(whole, free)
		if lacking == "" {
			return cause{}, nil
		}
		if firstLacking(own, free) == "" && found == (cause{}) {
			const format = "it asks for %s of %s, and the class %s adds %s, but node %s has only %s free; " +
				"lower its requests, or make room"
			asked, added, left := own[lacking], pod.Spec.Overhead[lacking], free[lacking]
			found = causef(overheadDoesNotFit, format,
				&asked, lacking, *pod.Spec.RuntimeClassName, &added, node.Name, &left)
		}
	}
	return found, nil
}

// readUse returns what the pods on each node have requested.
func (e *Explainer) readUse(ctx context.Context) (map[string]corev1.ResourceList, error) {
	notEnded := fields.AndSelectors(
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodSucceeded)),
		fields.OneTermNotEqualSelector("status.phase", string(corev1.PodFailed)),
	)
	used := map[string]corev1.ResourceList{}
	err := kube.EachPod(ctx, e.Cluster, func(pod *corev1.Pod) {
		node := pod.Spec.NodeName
		if used[node] == nil {
			used[node] = corev1.ResourceList{}
		}
		for name, amount := range resourcehelpers.PodRequests(pod, resourcehelpers.PodResourcesOptions{}) {
			amount.Add(used[node][name])
			used[node][name] = amount
		}
	}, client.MatchingFieldsSelector{Selector: notEnded})
	return used, err
}

func freeOn(node *corev1.Node, used corev1.ResourceList) corev1.ResourceList {
	free := node.Status.Allocatable.DeepCopy()
	for name, amount := range free {
		amount.Sub(used[name])
		free[name] = amount
	}
	return free
}

// firstLacking returns a resource of which more is requested than is free, or nothing.
func firstLacking(requests, free corev1.ResourceList) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(requests)) {
		if requested := requests[name]; !requested.IsZero() && requested.Cmp(free[name]) > 0 {
			return name
		}
	}
	return ""
}
