package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Removal says what an uninstall takes besides the package's own objects.
type Removal struct {
	// Resources takes the custom resources, and CRDs their definitions.
	Resources, CRDs bool
	// With lists the other owners that are being removed too.
	With []kube.Owner
}

// Uninstall plans the removal of what a revision lists.
func (p Planner) Uninstall(ctx context.Context, r *revision.Revision, removal Removal) (Plan, error) {
	plan := Plan{Namespace: r.Owner.Namespace, Package: r.Owner.Package, From: r.Bundle.Version, Reason: "it was asked for"}
	users, err := p.podsUsing(ctx, r.Owner, r.Light(), removal.With...)
	if err != nil {
		return plan, err
	}
	plan.Blockers = append(p.Dependents(r, nil, removal.With...), users...)
	var leftovers []kube.Ref
	if r.Inherited {
		if leftovers, err = p.leftovers(ctx, r, olmRoles); err != nil {
			return plan, err
		}
	}
	var resources []Step
	for _, ref := range slices.Backward(slices.Concat(leftovers, r.Objects, r.Prune)) {
		live, err := p.get(ctx, ref)
		if err != nil {
			return plan, err
		}
		switch other := p.Store.Claimant(ref, r.Owner); {
		case live == nil:
		case ref.Kind != kube.CRD:
			plan.Steps = append(plan.Steps, Step{Action: Delete, Ref: ref})
		case other != nil && !slices.Contains(removal.With, other.Owner):
			plan.Steps = append(plan.Steps, Step{Action: Unchanged, Ref: ref, Details: []string{"shared with " + other.Owner.String()}})
		default:
			found, err := p.planCRDRemoval(ctx, kube.As[crd](live), ref, removal, &plan)
			if resources = append(resources, found...); err != nil {
				return plan, err
			}
		}
	}
	// They go first, while the operator is there to finalize them.
	plan.Steps = append(resources, plan.Steps...)
	plan.Digest = "sha256:" + kube.Hash(plan.Steps)
	return plan, nil
}

func (p Planner) planCRDRemoval(ctx context.Context, c *crd, ref kube.Ref, removal Removal, plan *Plan) (resources []Step, err error) {
	step := Step{Action: Unchanged, Ref: ref, Details: []string{"CRDs are kept"}}
	if ConvertsThrough(c, plan.Namespace) {
		step.Action, step.Cautions = Update, []string{"stops converting, since its webhook goes"}
	}
	for _, v := range c.Spec.Versions {
		if v.Storage && v.Served && (removal.CRDs || removal.Resources) {
			err = p.eachResource(ctx, c, v.Name, func(o *unstructured.Unstructured) {
				resources = append(resources, Step{Action: Delete, Ref: kube.RefOf(o), Cautions: []string{"a custom resource"}})
			})
		}
	}
	if removal.CRDs {
		step = Step{Action: Delete, Ref: ref}
	}
	if plan.Steps = append(plan.Steps, step); len(resources) > 0 && !removal.Resources {
		plan.Blockers = append(plan.Blockers, fmt.Sprintf("CRD %s still has objects, such as %s; delete them, or add --delete-resources", c.Name, resources[0].Path()))
		return nil, err
	}
	return resources, err
}

// ConvertsThrough reports whether a CRD's conversion webhook is one that Chandler set up in a namespace.
func ConvertsThrough(c *crd, namespace string) bool {
	conversion := c.Spec.Conversion
	return c.Annotations[kube.InjectCAAnnotation] != "" && conversion != nil && conversion.Webhook != nil && conversion.Webhook.ClientConfig != nil &&
		conversion.Webhook.ClientConfig.Service != nil && conversion.Webhook.ClientConfig.Service.Namespace == namespace
}

// Serves reports whether one revision meets a requirement of another.
func Serves(provider, user *revision.Revision, r catalog.Requirement) bool {
	return (provider.Owner.Namespace == user.Owner.Namespace || len(provider.Settings.Targets) == 0) && r.MetBy(provider.Light(), nil)
}

// Requirements returns what a revision's bundle and configuration need.
func Requirements(r *revision.Revision) []catalog.Requirement {
	requirements, _ := r.Light().Requirements()
	if config := r.Settings.Config; config != nil {
		for _, extra := range []catalog.Requirement{{RuntimeClass: config.RuntimeClassName}, {Scheduler: config.SchedulerName}} {
			if extra.Capability() != "" {
				requirements = append(requirements, extra)
			}
		}
	}
	return requirements
}

// Dependents says who would be left with a requirement unmet, were a revision replaced by another, or by nothing.
func (p Planner) Dependents(r, replacement *revision.Revision, leaving ...kube.Owner) (blockers []string) {
	others := slices.DeleteFunc(p.Store.Installed(), func(other *revision.Revision) bool {
		return other.Owner == r.Owner || slices.Contains(leaving, other.Owner)
	})
	providers := others
	if replacement != nil {
		providers = append(slices.Clip(others), replacement)
	}
	for _, user := range others {
		for _, requirement := range Requirements(user) {
			if Serves(r, user, requirement) && !slices.ContainsFunc(providers, func(other *revision.Revision) bool { return Serves(other, user, requirement) }) {
				blockers = append(blockers, fmt.Sprintf("%s %s needs %s; uninstall that first", user.Owner, user.Bundle.Version, requirement))
				break
			}
		}
	}
	return blockers
}

// podsUsing names the pods that use a bundle's runtime classes or schedulers, other than those of some owners.
func (p Planner) podsUsing(ctx context.Context, owner kube.Owner, b *catalog.Bundle, leaving ...kube.Owner) (blockers []string, err error) {
	classes, schedulers := b.ProvidedRuntimeClasses(), b.ProvidedSchedulers()
	var workloads []kube.Ref
	for _, gone := range append(leaving, owner) {
		if r := p.Store.Latest(gone); r != nil {
			workloads = append(workloads, r.OfKind(kube.Deployment)...)
		}
	}
	var users []string
	for next, more := "", len(classes)+len(schedulers) > 0; more; more = next != "" {
		var pods corev1.PodList
		if err := p.Client.List(ctx, &pods, client.Limit(listPageSize), client.Continue(next)); err != nil {
			return nil, err
		}
		for _, pod := range pods.Items {
			uses := slices.Contains(schedulers, catalog.Scheduler{Name: pod.Spec.SchedulerName}) || slices.ContainsFunc(classes, func(c catalog.RuntimeClass) bool {
				return pod.Spec.RuntimeClassName != nil && *pod.Spec.RuntimeClassName == c.Name
			})
			goes := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed ||
				slices.ContainsFunc(workloads, func(d kube.Ref) bool {
					return d.Namespace == pod.Namespace && pod.GenerateName == d.Name+"-"+pod.Labels["pod-template-hash"]+"-"
				})
			if uses && !goes {
				users = append(users, pod.Namespace+"/"+pod.Name)
			}
		}
		next = pods.Continue
	}
	if len(users) > maxNamed {
		users = append(users[:maxNamed], fmt.Sprintf("and %d more", len(users)-maxNamed))
	}
	if len(users) > 0 {
		blockers = []string{"pods still use it: " + strings.Join(users, ", ") + "; move or delete them first"}
	}
	return blockers, nil
}

// CheckRollback says what makes it unsafe to go back from one revision to another, whose bundle is b.
func (p Planner) CheckRollback(ctx context.Context, from, to *revision.Revision, b *catalog.Bundle) (blockers []string, err error) {
	blockers = p.Dependents(from, to)
	for _, requirement := range Requirements(to) {
		met := func(other *revision.Revision) bool { return other.Owner != to.Owner && Serves(other, to, requirement) }
		if requirement.Package != "" && !slices.ContainsFunc(p.Store.Installed(), met) && !requirement.MetBy(b, nil) {
			blockers = append(blockers, fmt.Sprintf("%s needs %s, which is not installed; roll that back first", b.Name, requirement))
		}
	}
	// Planning the rollback reports any fault in rendering.
	rendered, _ := p.Render(to, b)
	for _, o := range rendered.Objects {
		if o.GetKind() != kube.CRD {
			continue
		}
		live, err := p.get(ctx, kube.RefOf(o))
		if err != nil {
			return nil, err
		}
		if live == nil {
			continue
		}
		for _, version := range droppedStoredVersions(kube.As[crd](live), kube.As[crd](o)) {
			blockers = append(blockers, fmt.Sprintf("objects of CRD %s are stored as %s, which %s does not know; go forward to a fixed version instead", o.GetName(), version, b.Name))
		}
	}
	return blockers, nil
}
