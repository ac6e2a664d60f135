package describe

import (
	"strings"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// nodeSetup returns nil for a bundle that has none.
func nodeSetup(b *catalog.Bundle) *catalogv1.NodeSetup {
	if !bundle.SetsUpNodes(b) {
		return nil
	}
	manifest, ok := bundle.NodeSetup(b)
	if !ok {
		return &catalogv1.NodeSetup{}
	}
	set := decodeManifest[appsv1.DaemonSet](manifest)
	// The build has refused one that is unreadable.
	undo, _ := bundle.UndoCommand(set.Annotations)
	return &catalogv1.NodeSetup{DaemonSet: set.Name, UndoCommand: undo}
}

// NodeSetupFacts words a set-up, a line to a fact. It returns none for nil.
func NodeSetupFacts(setup *catalogv1.NodeSetup) []string {
	if setup == nil {
		return nil
	}
	if setup.GetDaemonSet() == "" {
		return []string{"with a DaemonSet, whose host access is not known here; chandler plan shows it"}
	}
	undo := "an uninstall runs nothing to undo it"
	if command := setup.GetUndoCommand(); len(command) > 0 {
		undo = "an uninstall runs: " + strings.Join(command, " ")
	}
	return []string{"with the DaemonSet " + setup.GetDaemonSet(), undo}
}
