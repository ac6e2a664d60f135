package plan

import (
	"context"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// serves reports whether one install meets a requirement of another.
func serves(provider, user *revision.Revision, requirement catalog.Requirement) bool {
	reaches := provider.Owner.Namespace == user.Owner.Namespace || provider.WatchesAllNamespaces()
	return reaches && requirement.MetBy(provider.Light(), nil)
}

func anyServes(providers []*revision.Revision, user *revision.Revision, requirement catalog.Requirement) bool {
	return slices.ContainsFunc(providers, func(provider *revision.Revision) bool {
		return serves(provider, user, requirement)
	})
}

// servedBy returns those of a user's requirements that a provider meets.
func servedBy(provider, user *revision.Revision) []catalog.Requirement {
	isUnmet := func(requirement catalog.Requirement) bool { return !requirement.MetBy(provider.Light(), nil) }
	return slices.DeleteFunc(user.Requirements(), isUnmet)
}

// StillNeeded returns those of some dependencies that meet any of a revision's requirements.
func (p Planner) StillNeeded(user *revision.Revision, dependencies []revision.Dependency) []revision.Dependency {
	var needed []revision.Dependency
	for _, dependency := range dependencies {
		provider := p.Store.Latest(dependency.Owner)
		if provider != nil && len(servedBy(provider, user)) > 0 {
			needed = append(needed, dependency)
		}
	}
	return needed
}

// EarliestProvider returns the revision since which an install has met all that its latest
// does of a user's requirements, or nil if it has none. The user need wait for no later one.
func (p Planner) EarliestProvider(owner install.Owner, user *revision.Revision) *revision.Revision {
	record := p.Store.Record(owner)
	earliest := record.Latest()
	if earliest == nil {
		return nil
	}
	requirements := servedBy(earliest, user)
	for _, r := range slices.Backward(record.Revisions) {
		for _, requirement := range requirements {
			if !requirement.MetBy(r.Light(), nil) {
				return earliest
			}
		}
		earliest = r
	}
	return earliest
}

// installedExcept returns the revisions in force, but for those of some owners.
func (p Planner) installedExcept(owners ...install.Owner) []*revision.Revision {
	return slices.DeleteFunc(p.Store.Sorted(), func(r *revision.Revision) bool {
		return slices.Contains(owners, r.Owner)
	})
}

// Dependents says who would be left with a requirement unmet, if a revision were replaced
// by another or, when that is nil, removed. The owners that are leaving too do not count.
func (p Planner) Dependents(r, replacement *revision.Revision, leaving ...install.Owner) []string {
	others := p.installedExcept(append([]install.Owner{r.Owner}, leaving...)...)
	return dependentsAmong(others, r, replacement)
}

// allDependents is [Planner.Dependents], and also asks the cluster about the installs whose record is damaged.
func (p Planner) allDependents(
	ctx context.Context, r, replacement *revision.Revision, leaving ...install.Owner,
) ([]string, error) {
	standIns, err := p.standInsForDamaged(ctx)
	if err != nil {
		return nil, err
	}
	var others []*revision.Revision
	excluded := append([]install.Owner{r.Owner}, leaving...)
	for _, standIn := range standIns {
		if !slices.Contains(excluded, standIn.Owner) {
			others = append(others, standIn)
			excluded = append(excluded, standIn.Owner)
		}
	}
	return dependentsAmong(append(others, p.installedExcept(excluded...)...), r, replacement), nil
}

func dependentsAmong(others []*revision.Revision, r, replacement *revision.Revision) []string {
	providers := slices.Clone(others)
	if replacement != nil {
		providers = append(providers, replacement)
	}

	var blockers []string
	for _, user := range others {
		for _, requirement := range user.Requirements() {
			if serves(r, user, requirement) && !anyServes(providers, user, requirement) {
				blockers = append(blockers,
					fmt.Sprintf("%s %s needs %s; uninstall that first", user.Owner, user.Bundle.Version, requirement))
				break
			}
		}
	}
	return blockers
}
