package search

import (
	"cmp"
	"slices"
	"strings"

	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A provision is a kind that some version of a package provides.
type provision struct {
	entry *entry
	kind  *catalogv1.KindRecord
}

func (s *Searcher) addProvisions(e *entry) {
	for _, kind := range e.kinds {
		for _, name := range namesOf(kind) {
			name = strings.ToLower(name)
			s.apis[name] = append(s.apis[name], provision{entry: e, kind: kind})
		}
	}
}

// namesOf returns every way to name an API: those of a manifest, of kubectl, and of a requirement.
func namesOf(k *catalogv1.KindRecord) []string {
	group := k.GetGroup()
	names := []string{group, group + "/" + k.GetKind()}
	for _, resource := range append([]string{k.GetKind(), k.GetPlural()}, k.GetShortNames()...) {
		names = append(names, resource, resource+"."+group)
	}
	for _, version := range k.GetVersions() {
		names = append(names,
			group+"/"+version,
			group+"/"+version+"/"+k.GetKind(),
			group+"/"+version+" "+k.GetKind(),
			k.GetKind()+"."+version+"."+group,
			k.GetPlural()+"."+version+"."+group,
		)
	}
	return names
}

// tierFor says how well the provision answers a name that it is known by.
func (p provision) tierFor(name string) tier {
	ofHead, ofOther := headHasAPI, hasAPI
	switch {
	case p.kind.GetKind() == name:
		ofHead, ofOther = headHasKindAsTyped, hasKindAsTyped
	case strings.EqualFold(p.kind.GetKind(), name):
		ofHead, ofOther = headHasKind, hasKind
	}
	if p.kind.GetBundle() == "" {
		return ofHead
	}
	return ofOther
}

// providers returns each package's best answer to a name.
func (s *Searcher) providers(name string) map[*entry]provision {
	best := map[*entry]provision{}
	for _, p := range s.apis[strings.ToLower(name)] {
		if other, ok := best[p.entry]; !ok || p.tierFor(name) < other.tierFor(name) {
			best[p.entry] = p
		}
	}
	return best
}

// keepProviders drops the results that do not provide an API. Without a query, it also ranks them.
func (s *Searcher) keepProviders(results []*Result, api string) []*Result {
	provided := s.providers(api)
	var kept []*Result
	for _, r := range results {
		best, provides := provided[r.entry]
		if !provides {
			continue
		}
		r.provision = &best
		if r.tier == isListed {
			r.tier = best.tierFor(api)
		}
		kept = append(kept, r)
	}
	slices.SortStableFunc(kept, func(a, b *Result) int { return cmp.Compare(a.tier, b.tier) })
	return kept
}
