package olmv0

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A tool that restores a cluster may bring a Subscription before its revisions, and as a rule brings no status. So each
// Subscription has an annotation with its package, its revision and its UID. Under another UID it is a copy, and waits.

// revisionMark returns the value of that annotation.
func revisionMark(request *install.Request, number int64) string {
	return fmt.Sprintf("%s %d %s", request.Owner.Package, number, request.Object.UID)
}

// expectedRevision returns the one that a copy of a Subscription is to go on from. It is zero for any other.
func expectedRevision(sub *v1alpha1.Subscription) int64 {
	var packageName string
	var number int64
	var uid types.UID
	_, err := fmt.Sscan(sub.Annotations[kube.RevisionAnnotation], &packageName, &number, &uid)
	if err != nil || packageName != sub.Spec.Package || uid == sub.UID {
		return 0
	}
	return number
}
