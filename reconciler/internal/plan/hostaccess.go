package plan

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/internal/review"
)

// describeHostAccess cautions against what a workload's pods may newly do to their nodes.
// A set-up uses its access anew whenever it changes or goes to other nodes, so all of that is shown.
func (c comparison) describeHostAccess(step *Step, before, after *unstructured.Unstructured) {
	old := review.PodTemplate(step.Kind, before.Object)
	next := review.PodTemplate(step.Kind, after.Object)
	access := review.HostAccess(&next.Spec)
	if !c.Next.IsSetup(step.Ref) || equality.Semantic.DeepEqual(old, next) {
		had := review.HostAccess(&old.Spec)
		access = slices.DeleteFunc(access, func(one string) bool { return slices.Contains(had, one) })
	}
	if len(access) > 0 {
		step.Cautions = append(step.Cautions, review.HostAccessPrefix+strings.Join(access, "; "))
	}
}
