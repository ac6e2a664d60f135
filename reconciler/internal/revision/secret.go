package revision

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/zstd"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// The Secrets of revisions have the label RoleLabel, with one of these values.
const (
	RoleLabel     = "chandler.dev/stores"
	RoleRecord    = "revision"
	roleManifests = "manifests"
	roleObjects   = "objects"
)

const (
	// ownerLabel holds the [prefix] of the owner, so that even an unreadable Secret can be traced to it.
	ownerLabel = "chandler.dev/owner"
	// renderedAnnotation holds, on a migrated record of format 1, its [Rendered] as JSON.
	renderedAnnotation = "chandler.dev/rendered"
	dataKey            = "data"
	// maxDecodedSize bounds what a damaged Secret can expand to.
	maxDecodedSize = 1 << 30
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must.Get(zstd.NewWriter(nil,
			zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(256<<10), zstd.WithEncoderLevel(zstd.SpeedFastest)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must.Get(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxDecodedSize)))
	})
)

// prefix begins the name of each of an owner's Secrets.
func prefix(owner install.Owner) string { return kube.Name(owner.Package, owner.Namespace) }

// Selector returns the label that all of an owner's Secrets have, as kubectl takes it.
func Selector(owner install.Owner) string { return ownerLabel + "=" + prefix(owner) }

func newSecret(owner install.Owner, role, suffix string, data []byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: kube.Namespace,
			Name:      prefix(owner) + "." + role + "." + suffix,
			Labels:    map[string]string{RoleLabel: role, ownerLabel: prefix(owner)},
		},
		Type:      corev1.SecretType("chandler.dev/" + role),
		Immutable: new(true),
		Data:      map[string][]byte{dataKey: data},
	}
}

func secretRef(name string) kube.Ref {
	return kube.Ref{APIVersion: "v1", Kind: "Secret", Namespace: kube.Namespace, Name: name}
}

// Secret returns the name of the Secret that holds the revision.
func (r *Revision) Secret() string {
	return fmt.Sprintf("%s.%s.%d", prefix(r.Owner), RoleRecord, r.Number)
}

// parseName returns the owner's prefix and the number that are in the name of a record's Secret.
func parseName(name string) (ownerPrefix string, number int64, ok bool) {
	ownerPrefix, digits, _ := strings.Cut(name, "."+RoleRecord+".")
	number, err := strconv.ParseInt(digits, 10, 64)
	return ownerPrefix, number, err == nil
}

func encode(r *Revision) (*corev1.Secret, error) {
	data, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	return newSecret(r.Owner, RoleRecord, strconv.FormatInt(r.Number, 10), encoder().EncodeAll(data, nil)), nil
}

type tooNewError struct{ format int }

func (e tooNewError) Error() string {
	return fmt.Sprintf("it has format %d, and this Chandler reads up to %d", e.format, Format)
}

func isTooNew(err error) bool { return errors.As(err, &tooNewError{}) }

func decode(secret *corev1.Secret) (*Revision, error) {
	data, err := decoder().DecodeAll(secret.Data[dataKey], nil)
	if err != nil {
		return nil, err
	}
	r := &Revision{}
	err = json.Unmarshal(data, r)
	// A later format need not fit this type, so its number is looked at before the error.
	if r.Format > Format {
		return nil, tooNewError{r.Format}
	}
	if err != nil {
		return nil, err
	}
	if r.Secret() != secret.Name {
		return nil, fmt.Errorf("it holds revision %d of %s, which belongs in %s", r.Number, r.Owner, r.Secret())
	}

	var migrated Rendered
	// An annotation that cannot be read only means that the migration is done again.
	if r.Format == 1 && json.Unmarshal([]byte(secret.Annotations[renderedAnnotation]), &migrated) == nil {
		r.Rendered = migrated
	}
	if progress := secret.Annotations[progressAnnotation]; progress != "" {
		// To guess would run a hook twice, or not at all.
		if err := json.Unmarshal([]byte(progress), &r.Chart.Progress); err != nil {
			return nil, fmt.Errorf("its annotation %s is damaged: %w", progressAnnotation, err)
		}
	}
	r.Bundle.light = r.Bundle.model(r.Owner.Package)
	return r, nil
}
