package installer

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/nodes"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
	"github.com/chandler-dev/chandler/reconciler/internal/watch"
)

// A rollout is what this process has done with one revision. It is the [apply.Tracker].
type rollout struct {
	of      install.RevisionID
	began   time.Time
	watcher *watch.Watcher

	// fingerprints has each object that is in place, as it was when applied.
	fingerprints map[kube.Ref]string
	anchorUID    types.UID
	// outcomes gathers what the current call to apply has done.
	outcomes []apply.Outcome

	judgements map[kube.Ref]*judgement
	health     health.Health
	// since is when the revision was applied or, until it is, when that was first tried.
	since  time.Time
	pruned bool

	// nodeJob is nil until it is needed, and again when one of its objects has been applied. nodes is its last report.
	nodeJob *nodes.Job
	nodes   nodes.Report
	// mostSettled is the furthest that the work on nodes has come. It is nil before the first report.
	mostSettled *int
}

// A judgement is the health of one object, at one of its resource versions.
type judgement struct {
	resourceVersion string
	// pending is the object as applying returned it, until it has been judged.
	pending *unstructured.Unstructured
	health  health.Health
	time    time.Time
}

func newRollout(r *revision.Revision, watcher *watch.Watcher) *rollout {
	return &rollout{
		of:           r.ID(),
		began:        time.Now(),
		watcher:      watcher,
		fingerprints: map[kube.Ref]string{},
		judgements:   map[kube.Ref]*judgement{},
	}
}

func (r *rollout) IsApplied(ref kube.Ref) bool { return r.fingerprints[ref] != "" }
func (r *rollout) AnchorUID() types.UID        { return r.anchorUID }
func (r *rollout) Applying(ref kube.Ref)       { r.watcher.Expect(ref) }

func (r *rollout) Applied(outcome apply.Outcome) {
	if revision.IsAnchor(outcome.Ref) && outcome.Live.GetUID() != r.anchorUID {
		r.anchorUID = outcome.Live.GetUID()
		// A new anchor leaves every reference to the last one dangling.
		for ref := range r.fingerprints {
			if ref.Namespace == outcome.Namespace {
				delete(r.fingerprints, ref)
			}
		}
	}
	r.fingerprints[outcome.Ref] = watch.Fingerprint(outcome.Live)
	if outcome.Kind == kube.RuntimeClass || outcome.Kind == kube.DaemonSet {
		r.nodeJob = nil
	}
	if health.Matters(outcome.Ref) {
		r.judgements[outcome.Ref] = &judgement{
			resourceVersion: outcome.Live.GetResourceVersion(),
			pending:         outcome.Live,
		}
	}
	outcome.Live = nil
	r.outcomes = append(r.outcomes, outcome)
}

// takeOutcomes returns what has been applied since it was last called.
func (r *rollout) takeOutcomes() []apply.Outcome {
	outcomes := r.outcomes
	r.outcomes = nil
	return outcomes
}
