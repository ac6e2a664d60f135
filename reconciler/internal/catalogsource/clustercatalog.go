package catalogsource

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// AsSource returns a ClusterCatalog as a CatalogSource that has no namespace, and
// extracts its content. One that is unavailable has no type, and so counts as absent.
func AsSource(c *apiv1.ClusterCatalog) *v1alpha1.CatalogSource {
	image := c.Spec.Source.Image
	cs := &v1alpha1.CatalogSource{ObjectMeta: metav1.ObjectMeta{
		Name:       c.Name,
		UID:        c.UID,
		Generation: c.Generation,
		Labels:     labels.Merge(c.Labels, labels.Set{apiv1.NameLabel: c.Name}),
	}}
	cs.Spec.Image = image.Ref
	cs.Spec.Priority = int(c.Spec.Priority)
	cs.Spec.GrpcPodConfig = &olm.GrpcPodConfig{ExtractContent: &olm.ExtractContentConfig{}}
	if c.Spec.AvailabilityMode != apiv1.Unavailable {
		cs.Spec.SourceType = olm.SourceTypeGrpc
	}
	if image.PollIntervalMinutes > 0 {
		poll := &v1alpha1.RegistryPoll{Interval: fmt.Sprintf("%dm", image.PollIntervalMinutes)}
		cs.Spec.UpdateStrategy = &v1alpha1.UpdateStrategy{RegistryPoll: poll}
	}

	cs.Status.LastChangeTime = c.Status.LastUnpacked
	if resolved := c.Status.ResolvedSource; resolved != nil {
		cs.Status.Image = resolved.Image.Ref
	}
	if progressing := meta.FindStatusCondition(c.Status.Conditions, apiv1.Progressing); progressing != nil {
		cs.Status.ObservedGeneration = progressing.ObservedGeneration
		conditions := kube.Conditions{List: &cs.Status.Conditions}
		conditions.Set(v1alpha1.Ready, progressing.Reason == reasonSucceeded, progressing.Reason, progressing.Message)
	}
	return cs
}

// IsAvailable reports whether the result of [AsSource] counts.
func IsAvailable(cs *v1alpha1.CatalogSource) bool { return cs.Spec.SourceType != "" }

// WatchClusterCatalogs is [Sources.Watch] for those.
func (s *Sources) WatchClusterCatalogs(ctx context.Context) error {
	return kube.OnChange(ctx, s.options.Cache, &apiv1.ClusterCatalog{}, func(before, after *apiv1.ClusterCatalog) {
		if after == nil {
			s.onCatalogSource(AsSource(before), nil)
			return
		}
		cs := AsSource(after)
		s.update(nameOf(cs), func() {
			s.storeLocked(cs)
			s.existing[nameOf(cs)].observed.cluster = after
		})
		s.queue.Add(nameOf(cs))
	})
}

// reconcileCluster is the pass for a ClusterCatalog.
func (s *Sources) reconcileCluster(ctx context.Context, src *source, seen observed) error {
	if IsAvailable(seen.object) {
		s.serveContent(src, seen, seen.object.Spec.Image)
	} else {
		s.withhold(src)
	}

	labelled, errLabel := s.label(ctx, seen.cluster)
	updated := labelled.DeepCopy()
	var base string
	var errEndpoint error
	if seen.content != nil {
		base, errEndpoint = s.publish(ctx)
	}
	setClusterStatus(updated, seen, base, errEndpoint)
	errStatus := kube.PatchStatus(ctx, s.options.Cluster, labelled, updated)

	// After a conflict, the event of the newer object is still to come.
	if err := cmp.Or(errEndpoint, errLabel, errStatus); !apierrors.IsConflict(err) {
		return client.IgnoreNotFound(err)
	}
	return nil
}

// withhold forgets the content of a catalog that has been made unavailable.
func (s *Sources) withhold(src *source) {
	src.stop()
	s.update(src.name, func() {
		src.dropContentLocked()
		src.observed = observed{object: src.observed.object, cluster: src.observed.cluster, readErr: install.ErrNotRead}
	})
}

// label gives a ClusterCatalog the label with its name. Selecting does not wait for that, and it needs no webhook.
func (s *Sources) label(ctx context.Context, c *apiv1.ClusterCatalog) (*apiv1.ClusterCatalog, error) {
	if c.Labels[apiv1.NameLabel] == c.Name || len(validation.IsValidLabelValue(c.Name)) > 0 {
		return c, nil
	}
	labelled := c.DeepCopy()
	metav1.SetMetaDataLabel(&labelled.ObjectMeta, apiv1.NameLabel, c.Name)
	patch := client.MergeFromWithOptions(c, client.MergeFromWithOptimisticLock{})
	if err := s.options.Cluster.Patch(ctx, labelled, patch); err != nil {
		return c, err
	}
	return labelled, nil
}

// setClusterStatus describes a source in its ClusterCatalog. base is where the catalogs are served.
func setClusterStatus(c *apiv1.ClusterCatalog, seen observed, base string, errEndpoint error) {
	status := &c.Status
	conditions := kube.Conditions{List: &status.Conditions, Generation: c.Generation}
	if !IsAvailable(seen.object) {
		*status = apiv1.ClusterCatalogStatus{Conditions: status.Conditions}
		conditions.Set(apiv1.Serving, false, reasonTurnedOff, "spec.availabilityMode is Unavailable")
		conditions.Set(apiv1.Progressing, true, reasonSucceeded, "it is not served, as its spec asks")
		return
	}

	fault := cmp.Or(errEndpoint, seen.poll.err)
	if !errors.Is(seen.readErr, install.ErrNotRead) {
		fault = cmp.Or(fault, seen.readErr)
	}
	isPolled := seen.poll.image == seen.object.Spec.Image
	isCurrent := isPolled && seen.content != nil && seen.content.Image == seen.poll.digest
	switch {
	case fault != nil:
		conditions.Set(apiv1.Progressing, true, reasonRetrying, fault.Error())
	case isCurrent:
		conditions.Set(apiv1.Progressing, true, reasonSucceeded, "its latest image has been read")
	default:
		// The pull is under way. What the status says holds until that ends.
		return
	}

	if seen.content == nil || errEndpoint != nil {
		status.URLs = nil
		conditions.Set(apiv1.Serving, false, reasonUnavailable, "no content is served")
		return
	}
	resolved := apiv1.CatalogSource{Type: apiv1.SourceTypeImage, Image: apiv1.ImageSource{Ref: seen.content.Image}}
	if status.ResolvedSource == nil || *status.ResolvedSource != resolved || status.LastUnpacked == nil {
		status.LastUnpacked = new(metav1.Now())
	}
	status.ResolvedSource = &resolved
	status.URLs = &apiv1.URLs{Base: base + catalogsPath + c.Name}
	conditions.Set(apiv1.Serving, true, reasonAvailable, "its content is served")
}
