package revision

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// History is how many revisions of one owner are kept.
const History = 10

// Save stores an owner's next revision, and trims its history. It fails if another
// revision has taken the number. The record goes last, so it never lacks its content.
func (s *Store) Save(ctx context.Context, r *Revision, content Content) error {
	if err := s.save(ctx, *r, content); err != nil {
		return fmt.Errorf("cannot store revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return s.Trim(ctx, r.Owner)
}

func (s *Store) save(ctx context.Context, r Revision, content Content) error {
	if content.Manifests != nil {
		chunks, err := s.saveManifests(ctx, r.Owner, content.Manifests)
		if err != nil {
			return err
		}
		r.ManifestChunks = chunks
	}
	if content.Hooks != nil {
		hooks, err := s.saveObjects(ctx, r.Owner, content.Hooks)
		if err != nil {
			return err
		}
		r.Chart.HookObjects = hooks
	}
	rendered, err := s.saveObjects(ctx, r.Owner, content.Objects)
	if err != nil {
		return err
	}
	r.Format = Format
	r.Rendered = rendered
	return s.create(ctx, &r)
}

// Restore writes back a revision whose Secret was deleted.
func (s *Store) Restore(ctx context.Context, r *Revision) error {
	if err := s.create(ctx, r); err != nil {
		return fmt.Errorf("cannot restore revision %d of %s: %w", r.Number, r.Owner, err)
	}
	return nil
}

func (s *Store) create(ctx context.Context, r *Revision) error {
	secret, err := encode(r)
	if err != nil {
		return err
	}
	err = s.client.Create(ctx, secret)
	if apierrors.IsAlreadyExists(err) {
		return s.explainTaken(ctx, r, err)
	}
	if err != nil {
		return err
	}
	s.Observe(secret)
	return nil
}

// explainTaken says why a revision's name is taken, if that is by a record which the store cannot see.
func (s *Store) explainTaken(ctx context.Context, r *Revision, errCreate error) error {
	ref := secretRef(r.Secret())
	taken, err := kube.GetMetadata(ctx, s.client, ref)
	if err != nil {
		return err
	}
	if taken == nil || taken.Labels[RoleLabel] == RoleRecord {
		return errCreate
	}
	return &install.DamagedError{
		Fault:  fmt.Sprintf("the %s has lost its label", ref),
		Remedy: fmt.Sprintf("give it the label %s=%s", RoleLabel, RoleRecord),
	}
}

// Exists asks the API server whether a revision is still stored, since the watch may not have told yet.
func (s *Store) Exists(ctx context.Context, r *Revision) (bool, error) {
	secret, err := kube.GetMetadata(ctx, s.client, secretRef(r.Secret()))
	return secret != nil, err
}

// IsFollowed is [Store.Exists] for the revision that comes after one.
func (s *Store) IsFollowed(ctx context.Context, r *Revision) (bool, error) {
	return s.Exists(ctx, &Revision{Owner: r.Owner, Number: r.Number + 1})
}

// Trim removes an owner's revisions beyond [History], and the content that only they used.
func (s *Store) Trim(ctx context.Context, owner install.Owner) error {
	revisions := s.Record(owner).Revisions
	excess := len(revisions) - History
	if excess <= 0 {
		return nil
	}
	for _, r := range revisions[:excess] {
		if err := s.remove(ctx, r); err != nil {
			return err
		}
	}

	used := sets.New[string]()
	for _, r := range revisions[excess:] {
		used.Insert(r.ManifestChunks...)
		used.Insert(r.Rendered.Chunks...)
		used.Insert(r.Chart.HookObjects.Chunks...)
	}
	return s.removeChunks(ctx, owner, used)
}

// Forget removes all that is stored of an owner. The latest revision goes last, so that
// if this is cut short, the uninstall is still known and can be finished.
func (s *Store) Forget(ctx context.Context, owner install.Owner) error {
	record := s.Record(owner)
	for _, u := range record.Unreadable {
		if err := kube.Delete(ctx, s.client, secretRef(u.Secret)); err != nil {
			return err
		}
	}
	latest := record.Latest()
	for _, r := range record.Revisions {
		if r == latest {
			break
		}
		if err := s.remove(ctx, r); err != nil {
			return err
		}
	}
	if err := s.removeChunks(ctx, owner, nil); err != nil {
		return err
	}
	if latest == nil {
		return nil
	}
	return s.remove(ctx, latest)
}

func (s *Store) remove(ctx context.Context, r *Revision) error {
	if err := kube.Delete(ctx, s.client, secretRef(r.Secret())); err != nil {
		return fmt.Errorf("cannot remove revision %d of %s: %w", r.Number, r.Owner, err)
	}
	s.Drop(r)
	return nil
}

func (s *Store) removeChunks(ctx context.Context, owner install.Owner, except sets.Set[string]) error {
	secrets := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Secret"))
	ofOwner := client.MatchingLabels{ownerLabel: prefix(owner)}
	if err := s.client.List(ctx, secrets, client.InNamespace(kube.Namespace), ofOwner); err != nil {
		return err
	}
	for _, secret := range secrets.Items {
		if secret.Labels[RoleLabel] == RoleRecord || except.Has(secret.Name) {
			continue
		}
		if err := kube.Delete(ctx, s.client, secretRef(secret.Name)); err != nil {
			return err
		}
	}
	return nil
}
