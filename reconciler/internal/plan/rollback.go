package plan

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// CheckRollback says what makes it unsafe to go back from the input's previous revision to its next.
func (p Planner) CheckRollback(ctx context.Context, input Input) ([]string, error) {
	to := input.Next
	blockers, err := p.allDependents(ctx, input.Previous, to)
	if err != nil {
		return nil, err
	}

	others := p.installedExcept(to.Owner)
	for _, other := range others {
		if overlap(to, other) && !overlap(input.Previous, other) {
			blockers = append(blockers, fmt.Sprintf(
				"%s and %s would reconcile the same objects; give the other's OperatorGroup different targets first",
				to.Owner, other.Owner))
		}
	}

	providers := append(slices.Clone(others), to)
	for _, requirement := range to.Requirements() {
		if requirement.Package != "" && !anyServes(providers, to, requirement) {
			blockers = append(blockers,
				fmt.Sprintf("%s needs %s, which is not installed; roll that back first", to.Bundle.Name, requirement))
		}
	}

	for _, o := range input.Objects {
		unknown, err := p.unknownStoredVersions(ctx, o)
		if err != nil {
			return nil, err
		}
		for _, version := range unknown {
			blockers = append(blockers, fmt.Sprintf("objects of CRD %s are stored as %s, which %s does not know; "+
				"go forward to a fixed version instead", o.GetName(), version, to.Bundle.Name))
		}
	}
	return blockers, nil
}

// overlap reports whether two installs have a package or an API in common, and also a namespace that they watch.
func overlap(a, b *revision.Revision) bool {
	shareTarget := a.WatchesAllNamespaces() || b.WatchesAllNamespaces() ||
		sets.New(a.Settings.Targets...).HasAny(b.Settings.Targets...)
	if !shareTarget {
		return false
	}
	shareAPI := sets.New(a.Light().ProvidedAPIs()...).HasAny(b.Light().ProvidedAPIs()...)
	return shareAPI || a.Owner.Package == b.Owner.Package
}

// unknownStoredVersions returns the versions that the cluster has stored, and that an older CRD lacks.
func (p Planner) unknownStoredVersions(ctx context.Context, older *unstructured.Unstructured) ([]string, error) {
	if older.GetKind() != kube.CRD {
		return nil, nil
	}
	live, err := kube.Get(ctx, p.Cluster, kube.RefOf(older))
	if err != nil {
		return nil, err
	}
	if live == nil {
		return nil, nil
	}
	return droppedStoredVersions(kube.As[crd](live), kube.As[crd](older)), nil
}
