package catalogsource

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-logr/logr"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// contentAnnotation holds a hash of all that a PackageManifest was made from.
const contentAnnotation = "chandler.dev/content"

var packageManifestKind = schema.GroupVersionKind{
	Group:   "packages.operators.coreos.com",
	Version: "v1",
	Kind:    "PackageManifest",
}

// A lister makes a catalog's PackageManifests those of its latest snapshot.
type lister struct {
	sources *Sources
	cs      *v1alpha1.CatalogSource
	server  *catalogclient.Client
	// latest holds the snapshot that is to be listed next, if there is one.
	latest chan *catalogclient.Snapshot
}

func (s *Sources) newLister(cs *v1alpha1.CatalogSource, server *catalogclient.Client) *lister {
	return &lister{
		sources: s,
		cs:      cs,
		server:  server,
		latest:  make(chan *catalogclient.Snapshot, 1),
	}
}

// offer replaces any snapshot that still waits. It has one caller, and so never blocks.
func (l *lister) offer(snapshot *catalogclient.Snapshot) {
	select {
	case <-l.latest:
	default:
	}
	l.latest <- snapshot
}

// run lists the packages of each snapshot that is offered, and keeps trying until it has.
func (l *lister) run(ctx context.Context) {
	var snapshot *catalogclient.Snapshot
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case snapshot = <-l.latest:
		case <-retry:
		}

		retry = nil
		err := contain(ctx, func() error { return l.list(ctx, snapshot) })
		if err != nil && ctx.Err() == nil {
			logr.FromContextOrDiscard(ctx).Error(err, "cannot list the packages", "catalog", nameOf(l.cs))
			retry = time.After(lastRetry)
		}
	}
}

// list asks the catalog's server first, and takes the namespace's lock only when it has all the answers.
func (l *lister) list(ctx context.Context, snapshot *catalogclient.Snapshot) error {
	existing, err := l.sources.readPackages(ctx, nameOf(l.cs))
	if err != nil {
		return err
	}

	var changed []*unstructured.Unstructured
	var errs []error
	for _, p := range snapshot.Catalog.Packages {
		content := l.contentHash(snapshot, p.Name)
		if existing.own[p.Name].Annotations[contentAnnotation] == content {
			continue
		}
		o, err := l.packageManifest(ctx, snapshot, p)
		if failsEveryCall(err) {
			// What has been described is still written, so the next try starts from here.
			errs = append(errs, err)
			break
		}
		if err != nil {
			errs = append(errs, fmt.Errorf("package %s: %w", p.Name, err))
			continue
		}
		o.SetAnnotations(map[string]string{contentAnnotation: content})
		changed = append(changed, o)
	}

	kept := sets.New(snapshot.Catalog.PackageNames()...)
	errs = append(errs, l.sources.writePackages(ctx, nameOf(l.cs), changed, kept))
	return errors.Join(errs...)
}

// failsEveryCall reports whether an error is the server's, and says nothing of the package that was asked for.
func failsEveryCall(err error) bool {
	general := []codes.Code{codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.Aborted}
	return slices.Contains(general, status.Code(err))
}

func (l *lister) contentHash(snapshot *catalogclient.Snapshot, pkg string) string {
	spec := l.cs.Spec
	return kube.Hash([]string{snapshot.PackageDigest(pkg), string(l.cs.UID), spec.DisplayName, spec.Publisher})
}

// listedPackages is the PackageManifests of a namespace, as one catalog sees them.
type listedPackages struct {
	// own has the catalog's own, by package.
	own map[string]metav1.ObjectMeta
	// names has the names of all.
	names sets.Set[string]
}

func (s *Sources) readPackages(ctx context.Context, catalog resolver.Name) (listedPackages, error) {
	list := kube.MetadataList(packageManifestKind)
	if err := s.options.Cluster.List(ctx, list, client.InNamespace(catalog.Namespace)); err != nil {
		return listedPackages{}, err
	}

	listed := listedPackages{own: map[string]metav1.ObjectMeta{}, names: sets.New[string]()}
	for _, o := range list.Items {
		listed.names.Insert(o.Name)
		if len(o.OwnerReferences) > 0 && o.OwnerReferences[0].Name == catalog.Name {
			listed.own[o.Labels[kube.PackageLabel]] = o.ObjectMeta
		}
	}
	return listed, nil
}

// nameFor gives the first catalog that lists a package the plain name. A later one adds its own.
func (l listedPackages) nameFor(pkg, catalog string) string {
	if existing, ok := l.own[pkg]; ok {
		return existing.Name
	}
	if l.names.Has(pkg) {
		return pkg + "." + catalog
	}
	return pkg
}

// writePackages names and applies some of a catalog's PackageManifests, and deletes those of packages not in kept.
func (s *Sources) writePackages(
	ctx context.Context, catalog resolver.Name, changed []*unstructured.Unstructured, kept sets.Set[string],
) error {
	s.packageNames.LockKey(catalog.Namespace)
	defer s.packageNames.UnlockKey(catalog.Namespace) //nolint:errcheck // It always returns nil.

	// Another catalog may have taken a name since the lock was last held.
	existing, err := s.readPackages(ctx, catalog)
	if err != nil {
		return err
	}
	// One that the API server refuses, as for its name, holds up no other.
	var errs []error
	for _, o := range changed {
		o.SetName(existing.nameFor(o.GetLabels()[kube.PackageLabel], catalog.Name))
		if _, err := kube.Apply(ctx, s.options.Cluster, o, fieldManager); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", kube.RefOf(o), err))
		}
	}

	for pkg, o := range existing.own {
		if kept.Has(pkg) {
			continue
		}
		ref := kube.NewRef(packageManifestKind, o.Namespace, o.Name)
		if err := kube.Delete(ctx, s.options.Cluster, ref); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", ref, err))
		}
	}
	return errors.Join(errs...)
}

// removePackages frees the names of a deleted catalog's packages, without waiting for the garbage collector.
func (s *Sources) removePackages(ctx context.Context, catalog resolver.Name) error {
	return s.writePackages(ctx, catalog, nil, nil)
}
