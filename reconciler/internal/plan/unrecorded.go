package plan

import (
	"context"
	"encoding/json"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Where a revision is lost or unreadable, its anchor in the cluster still tells what runs.

// UnrecordedAnchors returns the anchors that have an owner's labels, and that its latest revision does not claim.
// latest is nil if there is none.
func (p Planner) UnrecordedAnchors(
	ctx context.Context, owner install.Owner, latest *revision.Revision,
) ([]kube.Ref, error) {
	anchors := kube.MetadataList(revision.AnchorKind)
	if err := kube.List(ctx, p.Cluster, anchors, client.InNamespace(owner.Namespace), owner.Labels()); err != nil {
		return nil, err
	}
	var unrecorded []kube.Ref
	for _, live := range anchors.Items {
		ref := kube.NewRef(revision.AnchorKind, live.Namespace, live.Name)
		if live.DeletionTimestamp == nil && !latest.Claims(ref) {
			unrecorded = append(unrecorded, ref)
		}
	}
	return unrecorded, nil
}

// standInsForDamaged returns a revision for each operator whose record is damaged. It has only what
// the bundle provides and needs, and counts as serving no other namespace.
func (p Planner) standInsForDamaged(ctx context.Context) ([]*revision.Revision, error) {
	var standIns []*revision.Revision
	for _, request := range p.Requests() {
		if p.Store.WhyUntrusted(request) == "" || request.Reported.Bundle == "" {
			continue
		}
		ref := kube.NewRef(revision.AnchorKind, request.Owner.Namespace, request.Reported.Bundle)
		anchor, err := kube.GetMetadata(ctx, p.Cluster, ref)
		if err != nil {
			return nil, err
		}
		if anchor == nil {
			continue
		}

		b := &catalog.Bundle{Name: anchor.Name, Package: request.Owner.Package}
		b.Properties = annotatedProperties(anchor.Annotations[kube.PropertiesAnnotation])
		standIn := &revision.Revision{Owner: request.Owner, Bundle: revision.BundleOf(b)}
		standIn.Bundle.Version = standIn.Light().Version.String()
		standIn.Settings.Config = request.Config
		standIn.Settings.Targets = []string{request.Owner.Namespace}
		standIns = append(standIns, standIn)
	}
	return standIns, nil
}

// annotatedProperties returns none if the annotation cannot be read, since a tenant may have edited it.
func annotatedProperties(annotation string) []catalog.Property {
	var annotated struct{ Properties []catalog.Property }
	if err := json.Unmarshal([]byte(annotation), &annotated); err != nil {
		return nil
	}
	return annotated.Properties
}
