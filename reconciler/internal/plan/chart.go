package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// This file has the rules that only a chart's objects are under.

// addHooks puts the steps for a revision's hooks around the others.
func (c comparison) addHooks(ctx context.Context, plan *Plan) error {
	event := c.Next.Chart.Event
	before, err := c.compareHooks(ctx, plan, event.Before())
	if err != nil {
		return err
	}
	after, err := c.compareHooks(ctx, plan, event.After())
	if err != nil {
		return err
	}
	plan.Steps = slices.Concat(before, plan.Steps, after)
	return nil
}

func (c comparison) compareHooks(ctx context.Context, plan *Plan, phase install.Phase) ([]Step, error) {
	if c.Next.Chart.HasPassed(phase) {
		return nil, nil
	}
	var steps []Step
	for _, i := range c.Next.Chart.HooksIn(phase) {
		step := hookStep(c.Next.Chart.Hooks[i], phase)
		c.describe(&step, nil, c.Hooks[i])
		steps = append(steps, step)

		obstacle, err := c.tryHook(ctx, c.Hooks[i])
		if err != nil {
			return nil, err
		}
		if obstacle != "" {
			plan.Blockers = append(plan.Blockers, obstacle)
		}
	}
	return steps, nil
}

func hookStep(hook install.Hook, phase install.Phase) Step {
	return Step{Action: Run, Ref: hook.Ref, Details: []string{"a " + string(phase) + " hook"}}
}

// tryHook says why a hook could not be created, if that can be known before the hooks that come first have run.
func (c comparison) tryHook(ctx context.Context, hook *unstructured.Unstructured) (string, error) {
	ref := kube.RefOf(hook)
	live, err := kube.GetMetadata(ctx, c.Cluster, ref)
	if err != nil {
		return "", err
	}
	if live != nil {
		return HookObstacle(c.Next, ref, live), nil
	}
	errCreate := c.dryRun(ctx, hook).err
	if apierrors.IsInvalid(errCreate) || apierrors.IsForbidden(errCreate) && isAboutRights(errCreate) {
		return fmt.Sprintf("the hook %s is refused: %v", ref, errCreate), nil
	}
	return "", nil
}

// HookObstacle says why a hook may not take the place of an object that has its name, if it may not.
func HookObstacle(r *revision.Revision, ref kube.Ref, live metav1.Object) string {
	labelled := install.LabelledOwner(live)
	isLeftByHelm := r.Chart.Imported && labelled == install.Owner{} && live.GetAnnotations()[kube.HookAnnotation] != ""
	if labelled == r.Owner || isLeftByHelm {
		return ""
	}
	return fmt.Sprintf("%s exists, and a hook has the same name; delete it, or choose another releaseName", ref)
}

// deleteHookSteps returns those of one phase of an uninstall.
func deleteHookSteps(r *revision.Revision, phase install.Phase) []Step {
	if r.Chart.HasPassed(phase) {
		return nil
	}
	var steps []Step
	for _, i := range r.Chart.HooksIn(phase) {
		steps = append(steps, hookStep(r.Chart.Hooks[i], phase))
	}
	return steps
}

// IsSwept reports whether an uninstall removes what a hook has left. It leaves all that could hold data.
func IsSwept(hook install.Hook) bool {
	return hook.Runs() || hook.Kind == "ServiceAccount" || hook.GVK().Group == rbacv1.GroupName
}

// IsKept reports whether a chart's object is to outlast its release.
func IsKept(live metav1.Object) bool {
	policy := strings.TrimSpace(live.GetAnnotations()["helm.sh/resource-policy"])
	return live.GetLabels()[kube.ChartLabel] != "" && strings.EqualFold(policy, "keep")
}

func keptStep(ref kube.Ref) Step {
	return Step{Action: Unchanged, Ref: ref, Details: []string{"kept, as its resource policy says"}}
}

// isOfImportedRelease reports whether Helm installed an object for the release that a revision has taken over.
func isOfImportedRelease(r *revision.Revision, live metav1.Object) bool {
	annotations := live.GetAnnotations()
	return r.Chart.Imported &&
		annotations[kube.HelmReleaseAnnotation] == r.Chart.ReleaseName &&
		annotations[kube.HelmNamespaceAnnotation] == r.Owner.Namespace
}

// maskGenerated hides the generated values in a step's objects, and warns of each that takes the place of another.
func (c comparison) maskGenerated(
	step *Step, before, after *unstructured.Unstructured,
) (old, current *unstructured.Unstructured) {
	if len(c.Generated) == 0 {
		return before, after
	}
	old = before.DeepCopy()
	current = after.DeepCopy()
	for _, pointer := range c.Generated.MaskChange(old, current) {
		step.Cautions = append(step.Cautions, "the chart generates another value for "+pointer)
	}
	// A diff masks all of a Secret in its own way.
	if step.Kind == "Secret" {
		return before, after
	}
	return old, current
}
