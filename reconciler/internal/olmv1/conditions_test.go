package olmv1

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// The shortest deadline is ten minutes, so these cases need no cluster. The others are among the reconciler's tests.
func TestConditionsOfARollout(t *testing.T) {
	const deadline = 10 * time.Minute
	applied := &install.RevisionStatus{Number: 1, Applied: true}
	for name, c := range map[string]struct {
		deadline time.Duration
		status   install.Status
		want     string
	}{
		"being applied": {
			status: install.Status{Reason: install.Waiting, Revision: &install.RevisionStatus{Number: 1}},
			want:   "False Absent, True RollingOut",
		},
		"pods are starting": {
			status: install.Status{Reason: install.Progressing, Revision: applied, Installed: "w.v1"},
			want:   "True Succeeded, True Succeeded",
		},
		"pods are starting, with a deadline": {
			deadline: deadline,
			status:   install.Status{Reason: install.Progressing, Revision: applied, Installed: "w.v1"},
			want:     "True Succeeded, True RollingOut",
		},
		"the deadline has passed": {
			deadline: deadline,
			status:   install.Status{Reason: install.Failed, Revision: applied, Installed: "w.v1"},
			want:     "True Succeeded, False ProgressDeadlineExceeded",
		},
		"a hook has failed": {
			status: install.Status{Reason: install.Failed, Revision: &install.RevisionStatus{}, ApplyFault: "failed"},
			want:   "False Failed, False Blocked",
		},
	} {
		request := &install.Request{Extension: install.Extension{Deadline: c.deadline}}
		c.status.Decision = &install.Decision{Basis: install.Basis{Request: request}}
		conditions := describe(apiv1.ClusterExtensionStatus{}, c.status).Conditions
		brief := func(conditionType string) string {
			condition := meta.FindStatusCondition(conditions, conditionType)
			return string(condition.Status) + " " + condition.Reason
		}
		if got := brief(apiv1.Installed) + ", " + brief(apiv1.Progressing); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
