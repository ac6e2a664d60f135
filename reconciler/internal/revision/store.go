package revision

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The Secrets of revisions have the label RoleLabel, with one of these values.
const (
	RoleLabel  = "chandler.dev/stores"
	RoleRecord = "revision"
	roleChunk  = "manifests"
)

const (
	// History is how many revisions of one owner are kept.
	History    = 10
	ownerLabel = "chandler.dev/owner"
	dataKey    = "data"
)

// A Store is the revisions in a cluster. It sees its own writes at once, and
// those of others when [Store.Observe] is told of them. It is safe for concurrent use.
type Store struct {
	client client.Client

	mutex   sync.RWMutex
	byOwner map[kube.Owner][]stored
	// deleted keeps a late event from bringing back what this store has removed.
	deleted map[types.UID]bool
}

type stored struct {
	*Revision
	uid types.UID
}

// Load reads every revision. c must not read from a cache.
func Load(ctx context.Context, c client.Client) (*Store, error) {
	s := &Store{client: c, byOwner: map[kube.Owner][]stored{}, deleted: map[types.UID]bool{}}
	var secrets corev1.SecretList
	err := c.List(ctx, &secrets, client.InNamespace(kube.Namespace), client.MatchingLabels{RoleLabel: RoleRecord})
	for i := 0; err == nil && i < len(secrets.Items); i++ {
		_, err = s.Observe(&secrets.Items[i], true)
	}
	return s, err
}

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must.Get(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10), zstd.WithEncoderLevel(zstd.SpeedFastest)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must.Get(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(64<<20)))
	})
)

func decode(secret *corev1.Secret) (*Revision, error) {
	r := &Revision{}
	data, err := decoder().DecodeAll(secret.Data[dataKey], nil)
	if err == nil {
		err = json.Unmarshal(data, r)
	}
	if r.Format > Format {
		err = fmt.Errorf("it has format %d, and this Chandler reads up to %d; upgrade Chandler", r.Format, Format)
	}
	if err != nil {
		return nil, fmt.Errorf("the revision in Secret %s/%s is unreadable: %w", secret.Namespace, secret.Name, err)
	}
	return r, nil
}

// Observe notes that a revision's Secret exists, or no longer does, and returns its owner.
func (s *Store) Observe(secret *corev1.Secret, exists bool) (kube.Owner, error) {
	r, err := decode(secret)
	if err != nil {
		return kube.Owner{}, err
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	history := slices.DeleteFunc(slices.Clone(s.byOwner[r.Owner]), func(have stored) bool { return have.uid == secret.UID })
	if !exists {
		delete(s.deleted, secret.UID)
	} else if !s.deleted[secret.UID] {
		history = append(history, stored{r, secret.UID})
	}
	slices.SortFunc(history, func(a, b stored) int { return cmp.Compare(a.Number, b.Number) })
	if s.byOwner[r.Owner] = history; len(history) == 0 {
		delete(s.byOwner, r.Owner)
	}
	return r.Owner, nil
}

// All returns an owner's revisions, oldest first.
func (s *Store) All(owner kube.Owner) []*Revision {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	var all []*Revision
	for _, r := range s.byOwner[owner] {
		all = append(all, r.Revision)
	}
	return all
}

// Latest returns the revision in force, or nil.
func (s *Store) Latest(owner kube.Owner) *Revision {
	if all := s.All(owner); len(all) > 0 {
		return all[len(all)-1]
	}
	return nil
}

// Installed returns every owner's latest revision, in order of owner.
func (s *Store) Installed() []*Revision {
	s.mutex.RLock()
	defer s.mutex.RUnlock()
	var latest []*Revision
	for history := range maps.Values(s.byOwner) {
		latest = append(latest, history[len(history)-1].Revision)
	}
	slices.SortFunc(latest, func(a, b *Revision) int { return cmp.Compare(a.Owner.String(), b.Owner.String()) })
	return latest
}

// Claimant returns the latest revision of another owner that claims an object, or nil.
func (s *Store) Claimant(ref kube.Ref, except kube.Owner) *Revision {
	for _, r := range s.Installed() {
		if r.Owner != except && r.Claims(ref) {
			return r
		}
	}
	return nil
}

func prefix(owner kube.Owner) string { return kube.Name(owner.Package, owner.Namespace) }

func newSecret(owner kube.Owner, role, suffix string, data []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.Namespace, Name: prefix(owner) + "." + role + "." + suffix, Labels: map[string]string{RoleLabel: role, ownerLabel: prefix(owner)},
		},
		Type: corev1.SecretType("chandler.dev/" + role), Immutable: new(true), Data: map[string][]byte{dataKey: data},
	}
}

// Save stores the next revision, with its bundle's manifests. It fails if another has taken its number.
func (s *Store) Save(ctx context.Context, r *Revision, manifests []catalog.Manifest) error {
	chunks, err := split(r.Owner, manifests)
	r.Format, r.Chunks = Format, nil
	for i := 0; err == nil && i < len(chunks); i++ {
		r.Chunks, err = append(r.Chunks, chunks[i].Name), client.IgnoreAlreadyExists(s.client.Create(ctx, chunks[i]))
	}
	data, errJSON := json.Marshal(r)
	secret := newSecret(r.Owner, RoleRecord, fmt.Sprint(r.Number), encoder().EncodeAll(data, nil))
	if err = errors.Join(err, errJSON); err == nil {
		err = s.client.Create(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("cannot store revision %d of %s: %w", r.Number, r.Owner, err)
	}
	if _, err := s.Observe(secret, true); err != nil || len(s.All(r.Owner)) <= History {
		return err
	}
	return s.trim(ctx, r.Owner, History)
}

// IsForgotten asks the API server, since the watch may not have told yet.
func (s *Store) IsForgotten(ctx context.Context, r *Revision) (bool, error) {
	key := client.ObjectKeyFromObject(newSecret(r.Owner, RoleRecord, fmt.Sprint(r.Number), nil))
	err := s.client.Get(ctx, key, kube.Metadata(corev1.SchemeGroupVersion.WithKind("Secret")))
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}

// Forget removes all of an owner's revisions.
func (s *Store) Forget(ctx context.Context, owner kube.Owner) error { return s.trim(ctx, owner, 0) }

// trim removes the oldest first, so that the latest is the last to go.
func (s *Store) trim(ctx context.Context, owner kube.Owner, keep int) error {
	for all := s.All(owner); len(all) > keep; all = all[1:] {
		if err := s.client.Delete(ctx, newSecret(owner, RoleRecord, fmt.Sprint(all[0].Number), nil)); client.IgnoreNotFound(err) != nil {
			return err
		}
		s.drop(owner, all[0].Number)
	}
	chunks := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Secret"))
	err := s.client.List(ctx, chunks, client.InNamespace(kube.Namespace), client.MatchingLabels{RoleLabel: roleChunk, ownerLabel: prefix(owner)})
	for i := 0; err == nil && i < len(chunks.Items); i++ {
		if name := chunks.Items[i].Name; !slices.ContainsFunc(s.All(owner), func(r *Revision) bool { return slices.Contains(r.Chunks, name) }) {
			err = client.IgnoreNotFound(s.client.Delete(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: name}}))
		}
	}
	return err
}

func (s *Store) drop(owner kube.Owner, number int64) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.byOwner[owner] = slices.DeleteFunc(slices.Clone(s.byOwner[owner]), func(r stored) bool {
		if r.Number == number {
			s.deleted[r.uid] = true
		}
		return r.Number == number
	})
	if len(s.byOwner[owner]) == 0 {
		delete(s.byOwner, owner)
	}
}
