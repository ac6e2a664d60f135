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
	departed := slices.DeleteFunc(old.holders(), func(who holder) bool {
		_, stays := current[who]
		return stays || !who.isOwn
	})
	for _, who := range current.holders() {
		had, existed := old[who]
		if !existed && who.isOwn {
			// An account may only have been renamed.
			had = old.of(departed...)
		}
		// All is news in a first version, and it is enough to say that once.
		if who == (holder{}) || who.isOwn && len(old) == 0 {
			continue
		}
		for _, text := range current[who].beyond(had) {
			if !who.isOwn || !slices.Contains(gains, text) {
				i.cautionf("%s gains, %s", who.name, text)
			}
		}
	}
}
