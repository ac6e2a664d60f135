package revision

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A revision that was restored from a backup may be here before its namespace, its objects or its request. That must
// not be taken for their deletion. Such a copy is known by its Secret, which is much younger than the revision in it.

const (
	// maxSaveDelay is how long after its time a revision is stored, as a rule.
	// One that took longer is taken for a copy, which costs only the request that confirms it.
	maxSaveDelay = 5 * time.Second
	// confirmedAnnotation holds the UID of a copy's Secret, once the install has been served from it.
	confirmedAnnotation = "chandler.dev/confirmed"
)

// isCopy reports whether a revision's Secret is a copy that has not been confirmed.
func isCopy(r *Revision, secret *corev1.Secret) bool {
	cameLate := secret.CreationTimestamp.Sub(r.Time).Abs() > maxSaveDelay
	return cameLate && secret.Annotations[confirmedAnnotation] != string(secret.UID)
}

// Confirm marks the latest revision of a record that is a copy as this cluster's own.
func (s *Store) Confirm(ctx context.Context, record Record) error {
	r := record.Latest()
	if err := s.annotate(ctx, r, confirmedAnnotation, string(record.uid)); err != nil {
		return fmt.Errorf("cannot confirm revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return nil
}

// Awaited returns an [install.WaitingError] if a request is a copy whose revision has not been restored yet.
func (s *Store) Awaited(request *install.Request) error {
	if request.Expected <= s.Latest(request.Owner).ID().Number {
		return nil
	}
	const format = "it is a copy of one that had revision %d, and waits until that is restored to the namespace %s; " +
		"to go on without it, remove the annotation %s"
	return &install.WaitingError{Reason: fmt.Sprintf(format, request.Expected, kube.Namespace, kube.RevisionAnnotation)}
}

// WhyUntrusted says why the latest stored revision may not be what runs for a request, or else nothing.
func (s *Store) WhyUntrusted(request *install.Request) string {
	switch {
	case s.Record(request.Owner).Damage() != nil:
		return "its record is unreadable"
	case s.Awaited(request) != nil:
		return "its record has not been restored yet"
	case s.IsLost(request):
		return "its record is lost"
	default:
		return ""
	}
}

// Secrets names those that hold a revision, its record last.
func (r *Revision) Secrets() []kube.Ref {
	var refs []kube.Ref
	for _, names := range [][]string{r.ManifestChunks, r.Rendered.Chunks, r.Chart.HookObjects.Chunks, {r.Secret()}} {
		for _, name := range names {
			refs = append(refs, secretRef(name))
		}
	}
	return refs
}
