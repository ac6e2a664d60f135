package catalogsource

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/relay"
)

// A stored catalog lies in Secrets beside its CatalogSource, so it needs no registry and no pod.

const (
	// maxStoredParts keeps a large catalog out of etcd. Each part leaves room under a Secret's limit of 1 MiB.
	maxStoredParts = 20
	storedPartSize = 768 << 10

	storedType = "chandler.dev/catalog"
	storedKey  = "data"
)

// Stored is a catalog that is ready to be written to a cluster.
type Stored struct {
	Source *v1alpha1.CatalogSource
	// Digest is what its status has once it has been read.
	Digest string

	parts []*corev1.Secret
}

// NewStored fails if the packages are too large to store.
func NewStored(name resolver.Name, packages []*catalog.Package) (*Stored, error) {
	data, err := relay.Encode(packages)
	if err != nil {
		return nil, err
	}
	if len(data) > maxStoredParts*storedPartSize {
		return nil, fmt.Errorf("the catalog %s would take %d MiB in the cluster, and the limit is %d; "+
			"give it fewer versions with chandler filter, or serve it from an image",
			name.Name, len(data)>>20, maxStoredParts*storedPartSize>>20)
	}

	stored := &Stored{Source: &v1alpha1.CatalogSource{
		ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name},
		Spec:       v1alpha1.CatalogSourceSpec{SourceType: v1alpha1.SourceTypeStored},
	}}
	stored.Digest = catalog.New(packages).Digest()
	stored.Source.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("CatalogSource"))
	for part := range slices.Chunk(data, storedPartSize) {
		partName := fmt.Sprintf("%s.%.8x", kube.Name("catalog-"+name.Name), sha256.Sum256(part))
		stored.Source.Spec.StoredIn = append(stored.Source.Spec.StoredIn, partName)
		stored.parts = append(stored.parts, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: partName, Labels: podLabels(stored.Source)},
			Type:       storedType,
			Data:       map[string][]byte{storedKey: part},
		})
	}
	return stored, nil
}

// Write stores the content, then names it in the CatalogSource, and then removes what that named before.
func (s *Stored) Write(ctx context.Context, c client.Client, manager string) error {
	if err := s.writeParts(ctx, c, manager); err != nil {
		return err
	}
	source, err := kube.Unstructured(s.Source)
	if err != nil {
		return err
	}
	applied, err := kube.Apply(ctx, c, source, manager)
	if err != nil {
		return fmt.Errorf("%s: %w", kube.RefOf(source), err)
	}

	// Only now is there a CatalogSource for them to be deleted with.
	for _, part := range s.parts {
		part.OwnerReferences = ownedBy(kube.As[v1alpha1.CatalogSource](applied))
	}
	if err := s.writeParts(ctx, c, manager); err != nil {
		return err
	}
	return s.removeOtherParts(ctx, c)
}

func (s *Stored) writeParts(ctx context.Context, c client.Client, manager string) error {
	for _, part := range s.parts {
		o, err := kube.Unstructured(part)
		if err != nil {
			return err
		}
		if _, err := kube.Apply(ctx, c, o, manager); err != nil {
			return fmt.Errorf("%s: %w", kube.RefOf(o), err)
		}
	}
	return nil
}

func (s *Stored) removeOtherParts(ctx context.Context, c client.Client) error {
	kind := corev1.SchemeGroupVersion.WithKind("Secret")
	parts := kube.MetadataList(kind)
	err := c.List(ctx, parts, client.InNamespace(s.Source.Namespace),
		client.MatchingLabels(podLabels(s.Source)), client.MatchingFields{"type": storedType})
	if err != nil {
		return err
	}
	for _, part := range parts.Items {
		if slices.Contains(s.Source.Spec.StoredIn, part.Name) {
			continue
		}
		if err := kube.Delete(ctx, c, kube.NewRef(kind, part.Namespace, part.Name)); err != nil {
			return err
		}
	}
	return nil
}

// IsStored reports whether a CatalogSource's content lies in Secrets.
func IsStored(spec v1alpha1.CatalogSourceSpec) bool {
	return spec.SourceType == v1alpha1.SourceTypeStored
}

var errLost = errors.New("its content is lost; store it again with chandler install or chandler apply")

// IsLost reports whether an error of [ReadStored] will not pass.
func IsLost(err error) bool { return errors.Is(err, errLost) }

// ReadStored returns that content.
func ReadStored(ctx context.Context, c client.Reader, cs *v1alpha1.CatalogSource) (*catalog.Catalog, error) {
	var data []byte
	for _, name := range cs.Spec.StoredIn {
		var part corev1.Secret
		err := c.Get(ctx, client.ObjectKey{Namespace: cs.Namespace, Name: name}, &part)
		if kube.IsAbsent(err) {
			return nil, fmt.Errorf("the Secret %s is missing, so %w", name, errLost)
		}
		if err != nil {
			return nil, err
		}
		data = append(data, part.Data[storedKey]...)
	}
	stored, err := relay.Decode(ctx, data)
	if err != nil {
		return nil, fmt.Errorf("its Secrets are damaged (%w), so %w", err, errLost)
	}
	return stored, nil
}

// serveStored reads the Secrets once for each content, since their names change with it.
func (s *Sources) serveStored(ctx context.Context, src *source, cs *v1alpha1.CatalogSource) error {
	s.stopPolling(src)
	if err := s.removePod(ctx, cs, &src.pod); err != nil {
		return err
	}
	server := endpoint{address: kube.Hash(cs.Spec.StoredIn)}
	if src.follower.isRunning(targetOf(cs, server, credentials{})) {
		return nil
	}

	stored, err := ReadStored(ctx, s.options.Cluster, cs)
	if err != nil {
		return s.cannotConnect(ctx, src, connectionError{err})
	}
	c, err := relay.Dial(nameOf(cs).String(), relay.Serve(relay.InMemory(stored)))
	if err != nil {
		return err
	}
	s.startFollowing(src, cs, targetOf(cs, server, credentials{}), c)
	return nil
}
