package review

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"
)

func comparePermissions(before, after Contents) []Impact {
	found := impacts{topic: Permissions}
	old := holdingsOf(before)
	current := holdingsOf(after)
	oldTotal := old.of(old.holders()...)
	total := current.of(current.holders()...)

	gains := total.beyond(oldTotal)
	for _, text := range gains {
		found.cautionf("gains, %s", text)
	}
	found.compareHolders(old, current, gains)
	for _, name := range sets.List(after.HostAccess().Difference(before.HostAccess())) {
		found.cautionf("gains, on its nodes: %s", name)
	}
	for _, text := range oldTotal.beyond(total) {
		found.notef("loses, %s", text)
	}
	return found.list
}

// compareHolders finds access that reaches somebody new. gains have been reported for the package as a whole.
func (i *impacts) compareHolders(old, current holdings, gains []string) {
	for _, who := range current.holders() {
		had := old.of(formerSelves(who, old, current)...)
		// All is news in a first version, and it is enough to say that once.
		if who == (holder{}) || who.isOwn && len(old) == 0 {
			continue
		}
		for _, text := range current[who].beyond(had) {
			if !who.isOwn || !slices.Contains(gains, text) {
				i.cautionf("%s gains, %s", who, text)
			}
		}
	}
}

// formerSelves returns the old holders whose access is no news for a current one.
func formerSelves(who holder, old, current holdings) []holder {
	_, existed := old[who]
	selves := []holder{who}
	for _, other := range old.holders() {
		// An account of a namespace that the binding names may be anybody's, so it takes over from no other namespace.
		mayTakeOver := who.isOwn && other.isOwn && (who.namespace == "" || who.namespace == other.namespace)
		_, stays := current[other]
		isRenamed := !existed && !stays
		if mayTakeOver && (isRenamed || who.name == other.name) {
			selves = append(selves, other)
		}
	}
	return selves
}
