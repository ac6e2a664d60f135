package revision

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// progressAnnotation holds, on a record's Secret, its [Chart.Progress] as JSON.
const progressAnnotation = "chandler.dev/hooks"

// Chart is what a revision of a Helm chart has besides. It is zero for any other.
type Chart struct {
	ReleaseName string `json:"releaseName,omitempty"`
	// Release is what templates see as .Release.Revision. It counts renderings, not revisions.
	Release int `json:"release,omitempty"`
	// ValuesDigest is the [kube.Hash] of the request's values, with those of its sources.
	ValuesDigest string `json:"valuesDigest,omitempty"`
	Notes        string `json:"notes,omitempty"`
	// Imported is set if the release was Helm's at first.
	Imported bool `json:"imported,omitempty"`

	// Hooks are in the order in which they run. HookObjects has one object for each.
	Hooks       []install.Hook `json:"hooks,omitempty"`
	HookObjects Rendered       `json:"hookObjects,omitzero"`
	// Event says which of them run around this revision. With none, only those of an uninstall ever do.
	Event install.Event `json:"event,omitempty"`
	// Run tells the objects of these hooks from those that an earlier revision has left.
	Run int64 `json:"run,omitempty"`
	// Progress is the one part of a revision that moves on.
	Progress map[install.Phase]PhaseProgress `json:"progress,omitempty"`
}

// PhaseProgress says how far the hooks of one phase have come.
type PhaseProgress struct {
	// Done counts those that have succeeded, and Failure says why the next has not.
	Done    int    `json:"done,omitempty"`
	Failure string `json:"failure,omitempty"`
	// FailedFor is the SpecHash that the request had then.
	FailedFor string `json:"failedFor,omitempty"`
	// Ended is set once they have been deleted as their policies say.
	Ended bool `json:"ended,omitempty"`
	// Attempt counts how often the phase has been begun again.
	Attempt int `json:"attempt,omitempty"`
}

// HooksIn returns the indexes of the hooks of a phase.
func (c Chart) HooksIn(phase install.Phase) []int {
	var indexes []int
	for i, hook := range c.Hooks {
		if slices.Contains(hook.Phases, phase) {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// HasPassed reports whether a phase has no hook that is still to succeed.
func (c Chart) HasPassed(phase install.Phase) bool {
	progress := c.Progress[phase]
	return progress.Ended && progress.Failure == "" || len(c.HooksIn(phase)) == 0
}

// Unfinished returns the revision's event if any hook of that is still to succeed, and else nothing.
func (c Chart) Unfinished() install.Event {
	if c.HasPassed(c.Event.Before()) && c.HasPassed(c.Event.After()) {
		return ""
	}
	return c.Event
}

// HasFailedBefore reports whether a hook of the revision's event failed under another spec than a request has.
func (c Chart) HasFailedBefore(request *install.Request) bool {
	return slices.ContainsFunc([]install.Phase{c.Event.Before(), c.Event.After()}, func(phase install.Phase) bool {
		return c.HasFailed(phase) && c.Progress[phase].FailedFor != request.SpecHash
	})
}

// HasFailed reports whether a hook of a phase has.
func (c Chart) HasFailed(phase install.Phase) bool { return c.Progress[phase].Failure != "" }

// Failure says which hook of the revision's event has failed, and how. It is empty if none has.
func (c Chart) Failure() string {
	for _, phase := range []install.Phase{c.Event.Before(), c.Event.After()} {
		if c.HasFailed(phase) {
			return fmt.Sprintf("the %s hook %s", phase, c.Progress[phase].Failure)
		}
	}
	return ""
}

// Begin gives a new revision its event, which may be none, and forgets how far another's hooks have come.
func (r *Revision) Begin(event install.Event) {
	if r.Chart.ReleaseName == "" {
		return
	}
	r.Chart.Event = event
	r.Chart.Run = r.Time.UnixNano()
	r.Chart.Progress = nil
}

// HookObjects returns one object for each of a revision's hooks.
func (s *Store) HookObjects(ctx context.Context, r *Revision) ([]*unstructured.Unstructured, error) {
	objects, err := s.readObjects(ctx, r.Chart.HookObjects)
	if err != nil {
		return nil, fmt.Errorf("cannot read the hooks of revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return objects, nil
}

// ErrProgressMoved means that somebody else has written, or deleted, a revision since its progress was read.
var ErrProgressMoved = &install.WaitingError{Reason: "its record has changed", Recheck: time.Second}

// A Logbook is the progress of a revision's hooks, as the API server has it. Of two who write it, one fails.
type Logbook struct {
	store    *Store
	secret   *corev1.Secret
	progress map[install.Phase]PhaseProgress
}

// OpenLogbook reads a revision's Secret again, since a hook must not run twice for a watch that lags.
func (s *Store) OpenLogbook(ctx context.Context, r *Revision) (*Logbook, error) {
	secret := &corev1.Secret{}
	err := s.client.Get(ctx, secretRef(r.Secret()).Key(), secret)
	if apierrors.IsNotFound(err) {
		return nil, ErrProgressMoved
	}
	if err != nil {
		return nil, err
	}
	current, err := decode(secret)
	if err != nil {
		return nil, err
	}
	if current.ID() != r.ID() {
		return nil, ErrProgressMoved
	}
	book := &Logbook{store: s, secret: secret, progress: map[install.Phase]PhaseProgress{}}
	maps.Copy(book.progress, current.Chart.Progress)
	return book, nil
}

// Read returns the progress of one phase.
func (l *Logbook) Read(phase install.Phase) PhaseProgress { return l.progress[phase] }

// Write stores the progress of one phase.
func (l *Logbook) Write(ctx context.Context, phase install.Phase, progress PhaseProgress) error {
	l.progress[phase] = progress
	text, err := json.Marshal(l.progress)
	if err != nil {
		return err
	}
	patch := client.MergeFromWithOptions(l.secret.DeepCopy(), client.MergeFromWithOptimisticLock{})
	metav1.SetMetaDataAnnotation(&l.secret.ObjectMeta, progressAnnotation, string(text))
	err = l.store.client.Patch(ctx, l.secret, patch)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return ErrProgressMoved
	}
	if err != nil {
		return fmt.Errorf("cannot record how far the hooks have come: %w", err)
	}
	l.store.Observe(l.secret)
	return nil
}
