package nodes

import (
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

func TestANodeThatGoesDownWhileItIsUndoneIsNamed(t *testing.T) {
	w := newWorld(1, true)
	w.Nodes[0].Labels[owner.SetupLabel()] = undoing
	w.Nodes[0].Status = *parse[corev1.NodeStatus]("conditions: [{type: Ready, status: Unknown}]")

	step := undo{Client: Client{Owner: owner}, setup: w.Setup}
	err := step.next(t.Context(), w.Snapshot)
	_, isBlocked := errors.AsType[*install.BlockedError](err)
	if !isBlocked || !strings.Contains(err.Error(), "node-0000") {
		t.Errorf("got %v", err)
	}
}
