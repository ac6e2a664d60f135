package catalogsource

import (
	"cmp"
	"errors"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// An outcome is how a source stands at the end of a pass.
type outcome struct {
	observed
	choice ImageChoice
	pod    podState
	// err is what the pass failed with, or nil.
	err error
}

// setStatus describes a source in its CatalogSource.
func setStatus(cs *v1alpha1.CatalogSource, o outcome, keyID string) {
	status := &cs.Status
	status.ObservedGeneration = cs.Generation
	switch {
	case !extractsContent(cs):
		status.Image = cmp.Or(o.pod.wanted, o.pod.unused)
	case o.content != nil:
		status.Image = o.content.Image
	}
	recordTrust(status, o.pod, keyID)
	switch {
	case o.snapshot != nil:
		if status.Digest != o.snapshot.Digest || status.LastChangeTime == nil {
			status.LastChangeTime = new(metav1.Now())
		}
		status.Digest = o.snapshot.Digest
		status.Packages = len(o.snapshot.Catalog.Packages)
	case o.pod.withdrawn:
		status.Digest = ""
		status.Packages = 0
	}
	setTemplateConditions(cs, o.choice)
	conditions := kube.Conditions{List: &status.Conditions, Generation: cs.Generation}

	if err := validate(cs); err != nil {
		status.Reason = string(olm.CatalogSourceSpecInvalidError)
		status.Message = err.Error()
		status.ConnectionState = nil
		conditions.Set(v1alpha1.Ready, false, reasonUnsupported, status.Message)
		return
	}

	_, warning := pollInterval(cs)
	status.Message = warning
	status.Reason = ""
	if warning != "" {
		status.Reason = string(olm.CatalogSourceIntervalInvalidError)
	}

	status.ConnectionState = &olm.GRPCConnectionState{
		Address:           cmp.Or(cs.Spec.Address, o.pod.address),
		LastObservedState: "READY",
	}
	if o.readErr != nil {
		status.ConnectionState.LastObservedState = "TRANSIENT_FAILURE"
	}

	reason, message := o.whyUnready()
	if reason == "" {
		conditions.Set(v1alpha1.Ready, true, reasonRead, "")
		return
	}
	if o.snapshot != nil {
		message += "; the last good content is still in use"
	}
	conditions.Set(v1alpha1.Ready, false, reason, message)
}

// whyUnready gives the first thing that keeps a catalog's latest content from being read, if anything does.
func (o outcome) whyUnready() (reason, message string) {
	hasImage := o.object.Spec.Address == "" && !IsStored(o.object.Spec)
	switch {
	case errors.As(o.err, &connectionError{}):
		return reasonUnreachable, o.err.Error()
	case o.err != nil:
		return reasonImageUnusable, o.err.Error()
	case hasImage && o.choice.Image == "":
		return reasonImageUnusable, o.choice.fault
	case hasImage && o.poll.image != o.choice.Image:
		return reasonProgressing, "the registry has not yet answered for " + o.choice.Image
	case hasImage && o.poll.err != nil:
		return reasonImageUnusable, o.poll.err.Error()
	case extractsContent(o.object) && o.readErr != nil && !errors.Is(o.readErr, install.ErrNotRead):
		return reasonImageUnusable, o.readErr.Error()
	case extractsContent(o.object) && (o.content == nil || o.content.Image != o.poll.digest):
		return reasonProgressing, "its image is being unpacked"
	case o.pod.unready != "":
		return reasonProgressing, o.pod.unready
	case o.readErr != nil:
		return reasonUnreachable, o.readErr.Error()
	default:
		return "", ""
	}
}
