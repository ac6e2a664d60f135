package revision

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Load reads every revision that is in the cluster now. An unreadable one is no error: see [Record.Damage].
func (s *Store) Load(ctx context.Context) error {
	var secrets corev1.SecretList
	records := client.MatchingLabels{RoleLabel: RoleRecord}
	if err := s.client.List(ctx, &secrets, client.InNamespace(kube.Namespace), records); err != nil {
		return fmt.Errorf("cannot list the revisions: %w", err)
	}
	for i := range secrets.Items {
		s.Observe(&secrets.Items[i])
	}
	return nil
}

// Watch follows the revisions in a cache of their Secrets, and returns once it has them all.
func (s *Store) Watch(ctx context.Context, informers cache.Cache) error {
	err := kube.OnChange(ctx, informers, &corev1.Secret{}, func(before, after *corev1.Secret) {
		// After a gap in the watch, a Secret that was deleted and made again comes as one change.
		if before != nil && (after == nil || after.UID != before.UID) {
			s.ObserveDeletion(before)
		}
		if after != nil {
			s.Observe(after)
		}
	})
	if err != nil {
		return err
	}
	// The cache's first list may have come from an API server that lags.
	return s.Load(ctx)
}

// Observe notes that a revision's Secret exists.
func (s *Store) Observe(secret *corev1.Secret) {
	r, err := decode(secret)
	if err != nil {
		s.observeUnreadable(secret, err)
		return
	}
	s.edit(r.Owner, func(h *history) {
		if _, dead := s.tombstones[secret.UID]; dead {
			return
		}
		s.forgetUnreadable(secret.Name, "")
		h.put(entry{
			Revision: r,
			uid:      secret.UID,
			version:  secret.ResourceVersion,
			storedAt: secret.CreationTimestamp.Time,
			isCopy:   isCopy(r, secret),
		})
	})
}

func (h *history) put(e entry) {
	i, found := slices.BinarySearchFunc(h.entries, e.Number, func(have entry, number int64) int {
		return cmp.Compare(have.Number, number)
	})
	switch {
	case !found:
		h.entries = slices.Insert(h.entries, i, e)
	case e.isBefore(h.entries[i]):
		// This is a late event, from before the revision's migration or its latest hook.
	default:
		h.entries[i] = e
	}
	if i == len(h.entries)-1 {
		h.deleted = false
	}
}

// isBefore reports whether an entry is an earlier state of the same Secret as another.
func (e entry) isBefore(other entry) bool {
	order, err := resourceversion.CompareResourceVersion(e.version, other.version)
	return e.uid == other.uid && err == nil && order < 0
}

func (s *Store) observeUnreadable(secret *corev1.Secret, err error) {
	ownerPrefix, number, ok := parseName(secret.Name)
	if !ok {
		// It has the label of a revision, but can be nobody's.
		return
	}
	s.mutex.Lock()
	if _, dead := s.tombstones[secret.UID]; !dead {
		s.forgetUnreadable(secret.Name, "")
		found := unreadable{Unreadable{Secret: secret.Name, Number: number, Err: err}, secret.UID}
		s.unreadable[ownerPrefix] = append(s.unreadable[ownerPrefix], found)
	}
	s.mutex.Unlock()
	s.onChange(install.Owner{})
}

// forgetUnreadable drops the Secret of a name, but if a UID is given, only one that has it. The caller holds the mutex.
func (s *Store) forgetUnreadable(name string, uid types.UID) {
	ownerPrefix, _, _ := parseName(name)
	remaining := slices.DeleteFunc(s.unreadable[ownerPrefix], func(u unreadable) bool {
		return u.Secret == name && (uid == "" || u.uid == uid)
	})
	if len(remaining) == 0 {
		delete(s.unreadable, ownerPrefix)
		return
	}
	s.unreadable[ownerPrefix] = remaining
}

// ObserveDeletion notes that a revision's Secret has gone. If that was the owner's latest,
// the revision stays in force, because only the installer can tell an uninstall from an accident.
func (s *Store) ObserveDeletion(secret *corev1.Secret) {
	s.mutex.Lock()
	s.addTombstone(secret.UID)
	s.forgetUnreadable(secret.Name, secret.UID)
	s.mutex.Unlock()

	r, err := decode(secret)
	if err != nil {
		s.onChange(install.Owner{})
		return
	}
	s.edit(r.Owner, func(h *history) {
		i := slices.IndexFunc(h.entries, func(e entry) bool { return e.uid == secret.UID })
		switch {
		case i < 0:
		case i == len(h.entries)-1:
			h.deleted = true
		default:
			h.entries = slices.Delete(h.entries, i, i+1)
		}
	})
}

// Drop takes a revision whose Secret has gone out of the store.
func (s *Store) Drop(r *Revision) {
	s.edit(r.Owner, func(h *history) {
		i := slices.IndexFunc(h.entries, func(e entry) bool { return e.ID() == r.ID() })
		if i < 0 {
			return
		}
		if i == len(h.entries)-1 {
			h.deleted = false
		}
		s.addTombstone(h.entries[i].uid)
		h.entries = slices.Delete(h.entries, i, i+1)
	})
}

// addTombstone also clears out the old ones. The caller holds the mutex.
func (s *Store) addTombstone(uid types.UID) {
	isOld := func(_ types.UID, deleted time.Time) bool { return time.Since(deleted) > tombstoneLifetime }
	maps.DeleteFunc(s.tombstones, isOld)
	s.tombstones[uid] = time.Now()
}
