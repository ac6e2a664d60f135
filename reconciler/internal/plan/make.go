package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// concurrency hides the API server's latency, without holding many large objects at once.
const concurrency = 3

// A Planner has what planning needs of a cluster.
type Planner struct {
	// Client reads without a cache.
	Client client.Client
	// As returns the client that acts for a revision.
	As      func(*revision.Revision) (client.Client, error)
	Store   *revision.Store
	Cluster render.Cluster
	// Diffs asks for field-level diffs.
	Diffs bool
}

// A making is one plan being made.
type making struct {
	Planner
	actor          client.Client
	next, previous *revision.Revision
	adopt          bool
	csv            types.UID
}

// Render returns the objects of a revision of this bundle.
func (p Planner) Render(r *revision.Revision, b *catalog.Bundle) (render.Rendered, error) {
	return render.Render(input(r, b), p.Cluster)
}

func input(r *revision.Revision, b *catalog.Bundle) render.Input {
	return render.Input{Owner: r.Owner, Bundle: b, Settings: r.Settings.Settings, Templates: r.Templates}
}

// Make plans the next revision, of which the owner, reason and settings are set, and completes it.
func (p Planner) Make(ctx context.Context, next *revision.Revision, b *catalog.Bundle, adopt bool) (*Prepared, error) {
	m := making{Planner: p, next: next, previous: p.Store.Latest(next.Owner), adopt: adopt}
	next.Number, next.Bundle = 1, revision.BundleOf(b)
	plan := &Prepared{Revision: next, Manifests: b.Manifests, Plan: Plan{
		Namespace: next.Owner.Namespace, Package: next.Owner.Package, To: next.Bundle.Version, Reason: next.Reason,
	}}
	if m.previous != nil {
		next.Number, plan.From = m.previous.Number+1, m.previous.Bundle.Version
	}
	var err error
	if m.actor, err = p.As(next); err == nil {
		err = m.keepAdoptedPods(ctx, b)
	}
	if err != nil {
		return nil, err
	}
	rendered, err := p.Render(next, b)
	if err != nil {
		plan.Blockers = strings.Split(err.Error(), "\n")
		return plan, nil
	}
	plan.Notes, next.Notes, next.Skipped = rendered.Notes, rendered.Notes, rendered.Skipped
	if err := m.compareAll(ctx, rendered.Objects, plan); err != nil {
		return nil, err
	}
	if err := cmp.Or(m.findObsolete(ctx, plan), m.dropLeftovers(ctx, plan)); err != nil {
		return nil, err
	}
	drastic := slices.DeleteFunc(slices.Clone(plan.Steps), func(s Step) bool { return s.Action != Replace && s.Action != Adopt && s.Action != Delete })
	for i := range drastic {
		drastic[i] = Step{Action: drastic[i].Action, Ref: drastic[i].Ref}
	}
	plan.Digest, next.Summary = "sha256:"+kube.Hash([]string{fmt.Sprint(next.Number), kube.Hash(rendered.Objects), kube.Hash(drastic)}), Totals(plan.Steps)
	return plan, nil
}

func (m *making) compareAll(ctx context.Context, objects []*unstructured.Unstructured, plan *Prepared) error {
	m.next.Objects, m.next.Adopted = nil, nil
	for _, o := range objects {
		m.next.Objects = append(m.next.Objects, kube.RefOf(o))
	}
	for _, ref := range m.next.OfKind(kube.CSV) {
		// A ClusterServiceVersion that is still to be made will have some other UID.
		m.csv = "00000000-0000-0000-0000-000000000000"
		if live, err := m.get(ctx, ref); err != nil {
			return err
		} else if live != nil {
			m.csv = live.GetUID()
		}
	}
	plan.Steps = make([]Step, len(objects))
	blockers := make([][]string, len(objects))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(concurrency)
	for i, o := range objects {
		group.Go(func() (err error) {
			plan.Steps[i], blockers[i], err = m.compare(ctx, OwnedBy(o, m.next, m.csv))
			return err
		})
	}
	err := group.Wait()
	for _, step := range plan.Steps {
		if step.Action == Adopt {
			m.next.Adopted = append(m.next.Adopted, step.Ref)
		}
	}
	plan.Blockers = slices.Concat(blockers...)
	return err
}

// get treats a kind that the cluster lacks as an object that is missing, so that a plan can precede Chandler's own CRDs.
func (p Planner) get(ctx context.Context, ref kube.Ref) (*unstructured.Unstructured, error) {
	live, err := kube.Get(ctx, p.Client, ref)
	if meta.IsNoMatchError(err) {
		return nil, nil
	}
	return live, err
}

func (m *making) compare(ctx context.Context, desired *unstructured.Unstructured) (step Step, blockers []string, err error) {
	step = Step{Action: Create, Ref: kube.RefOf(desired)}
	live, err := m.get(ctx, step.Ref)
	if err != nil {
		return step, []string{fmt.Sprintf("%s: %v", step.Ref, err)}, transient(err)
	}
	var obstacle string
	if step.Action, obstacle = m.claim(step.Ref, live); obstacle != "" {
		return step, []string{obstacle}, nil
	}
	if why := m.KeepsCRD(m.next, live); why != "" {
		return Step{Action: Unchanged, Ref: step.Ref, Details: []string{why}}, nil, nil
	}
	if live != nil && step.Kind == kube.CRD {
		if blockers, err = m.checkCRD(ctx, live, desired); err != nil || blockers != nil {
			return step, blockers, err
		}
	}
	result, err := kube.Apply(ctx, m.actor, desired, FieldManager(m.next, step.Ref), client.DryRunAll)
	switch {
	case live != nil && NeedsReplacing(step.Ref, err):
		step.Action, result, step.Details = Replace, desired, []string{"an immutable field changes"}
	case live == nil && (apierrors.IsNotFound(err) || meta.IsNoMatchError(err) || awaitsRole(step.Ref, err)):
		// What it rests on is made first.
		result = desired
	case err != nil:
		return step, []string{fmt.Sprintf("%s is refused: %v", step.Ref, err)}, transient(err)
	}
	m.describe(&step, live, result)
	return step, nil, nil
}

func awaitsRole(ref kube.Ref, err error) bool {
	return strings.HasSuffix(ref.Kind, "RoleBinding") && err != nil && strings.HasSuffix(err.Error(), "not found")
}

// transient returns an error unless it is the API server's judgement of the request.
func transient(err error) error {
	if apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err) || apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "typed patch object") || strings.Contains(err.Error(), "invalid resource name") {
		return nil
	}
	return err
}

// findObsolete adds what the owner has and the new revision lacks.
func (m *making) findObsolete(ctx context.Context, plan *Prepared) error {
	m.next.Prune = nil
	if m.previous == nil {
		return nil
	}
	for _, ref := range slices.Backward(slices.Concat(m.previous.Prune, m.previous.Objects)) {
		if ref.Kind == kube.CRD || m.next.Claims(ref) {
			continue
		}
		live, err := m.get(ctx, ref)
		if err != nil {
			return err
		}
		if live != nil {
			step := Step{Action: Delete, Ref: ref, Details: []string{"no longer in the bundle"}}
			if ref.Kind == kube.CSV || ref.Kind == "OperatorCondition" {
				step.Details = nil
			}
			m.next.Prune, plan.Steps = append(m.next.Prune, ref), append(plan.Steps, step)
		}
	}
	// A runtime class or a scheduler that the new version drops must not be in use.
	gone := slices.DeleteFunc(slices.Clone(m.previous.Light().Properties), func(p catalog.Property) bool {
		return slices.ContainsFunc(m.next.Light().Properties, func(kept catalog.Property) bool { return kept.Capability() == p.Capability() })
	})
	users, err := m.podsUsing(ctx, m.next.Owner, &catalog.Bundle{Properties: gone})
	plan.Blockers = append(plan.Blockers, users...)
	return err
}

// FieldManager returns who applies an object. CRDs pass between owners, so they share one.
func FieldManager(r *revision.Revision, ref kube.Ref) string {
	return cmp.Or(map[string]string{kube.CRD: "chandler"}[ref.Kind], r.Owner.FieldManager())
}

// NeedsReplacing reports whether an apply failed only for an immutable field of an object that holds no data.
func NeedsReplacing(ref kube.Ref, err error) bool {
	replaceable := []string{kube.Deployment, "Service", "RoleBinding", "ClusterRoleBinding", kube.RuntimeClass, "PriorityClass", "PodDisruptionBudget"}
	status, ok := err.(apierrors.APIStatus)
	if !ok || !apierrors.IsInvalid(err) || !slices.Contains(replaceable, ref.Kind) || status.Status().Details == nil {
		return false
	}
	for _, cause := range status.Status().Details.Causes {
		if !slices.ContainsFunc([]string{"immutable", "cannot change", "may not change", "may not be changed"}, func(text string) bool { return strings.Contains(cause.Message, text) }) {
			return false
		}
	}
	return len(status.Status().Details.Causes) > 0
}
