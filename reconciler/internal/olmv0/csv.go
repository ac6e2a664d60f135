package olmv0

import (
	"context"
	"encoding/json"
	"fmt"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/roster"
)

// reportOnCSV writes the phase of an install's ClusterServiceVersion, and of those that it replaces.
func (a *Adapter) reportOnCSV(ctx context.Context, status install.Status, written *roster.Written) error {
	r := status.Revision
	if r == nil || !r.Applied || r.Anchor.Kind != kube.CSV {
		return nil
	}
	current := csvStatusOf(r)
	hash := kube.Hash([]string{string(r.AnchorUID), fmt.Sprint(r.Number), string(current.Phase), current.Message})
	if hash == written.Anchor {
		return nil
	}

	current.LastUpdateTime = new(metav1.Now())
	if err := mergeStatus(ctx, a.Cluster, r.Anchor, current); err != nil {
		return err
	}
	replacing := olm.ClusterServiceVersionStatus{
		Phase:   olm.CSVPhaseReplacing,
		Reason:  olm.CSVReasonBeingReplaced,
		Message: "being replaced by " + r.Bundle,
	}
	for _, ref := range r.Replaced {
		if err := mergeStatus(ctx, a.Cluster, ref, replacing); err != nil {
			return err
		}
	}
	written.Anchor = hash
	return nil
}

func csvStatusOf(r *install.RevisionStatus) olm.ClusterServiceVersionStatus {
	status := olm.ClusterServiceVersionStatus{Message: r.Unready}
	switch {
	case r.Failed:
		status.Phase = olm.CSVPhaseFailed
		status.Reason = olm.CSVReasonInstallCheckFailed
	case r.Unready != "":
		status.Phase = olm.CSVPhaseInstalling
		status.Reason = olm.CSVReasonWaiting
	default:
		status.Phase = olm.CSVPhaseSucceeded
		status.Reason = olm.CSVReasonInstallSuccessful
		status.Message = "all of its workloads are available"
	}
	return status
}

// mergeStatus writes some fields of an object's status, if the object exists.
func mergeStatus[Status any](ctx context.Context, c client.Client, ref kube.Ref, status Status) error {
	patch, err := json.Marshal(map[string]Status{"status": status})
	if err != nil {
		return err
	}
	err = c.Status().Patch(ctx, ref.Object(), client.RawPatch(types.MergePatchType, patch))
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("cannot write the status of %s: %w", ref, err)
	}
	return nil
}
