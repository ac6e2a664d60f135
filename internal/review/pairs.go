package review

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// A pair is two bundles to compare. before is nil for a new package.
type pair struct{ before, after *catalog.Bundle }

// pairsOf chooses what to compare in one package. before is nil if that is new.
func pairsOf(before, after *catalog.Package) []pair {
	if before == nil {
		return pairsOfNewPackage(after)
	}
	var pairs []pair
	compared := comparisons{}
	add := func(old, b *catalog.Bundle) {
		if !slices.Contains(compared[b.Name], old.Name) {
			compared[b.Name] = append(compared[b.Name], old.Name)
			pairs = append(pairs, pair{old, b})
		}
	}

	joined := channelsJoined(before, after)
	for _, b := range slices.SortedFunc(slices.Values(after.Bundles), catalog.Compare) {
		old := before.Bundle(b.Name)
		if old != nil && isRewritten(old, b) {
			add(old, b)
		}
		for _, channel := range joined[b.Name] {
			if below := predecessorIn(channel, before, after, b); below != nil {
				add(below, b)
			}
		}
		if old != nil || len(compared[b.Name]) > 0 {
			continue
		}
		// No cluster is upgraded to a new version that is below all the others.
		if below := highestBelow(b, slices.Concat(before.Bundles, after.Bundles)); below != nil {
			add(below, b)
		}
	}

	// Most clusters run a channel's old head, which the new entries may skip.
	for _, channel := range after.Channels {
		head := headOf(after, channel.Name)
		old := headOf(before, channel.Name)
		if old != nil && head != nil && !compared.link(old.Name, head.Name) {
			add(old, head)
		}
	}
	return pairs
}

// pairsOfNewPackage has the head of each channel, with the default first.
func pairsOfNewPackage(p *catalog.Package) []pair {
	pairs := []pair{{after: p.Head()}}
	for _, channel := range p.Channels {
		head := pair{after: headOf(p, channel.Name)}
		if head.after != nil && !slices.Contains(pairs, head) {
			pairs = append(pairs, head)
		}
	}
	return pairs
}

// comparisons has, by a bundle's name, the names of those that it is compared with.
type comparisons map[string][]string

// link reports whether a chain of comparisons leads from one bundle to another, and so shows all that changes.
func (c comparisons) link(from, to string) bool {
	seen := sets.New(to)
	for queue := []string{to}; len(queue) > 0; queue = queue[1:] {
		for _, name := range c[queue[0]] {
			if !seen.Has(name) {
				seen.Insert(name)
				queue = append(queue, name)
			}
		}
	}
	return seen.Has(from)
}

// channelsJoined has, by a bundle's name, the channels that it is new to.
func channelsJoined(before, after *catalog.Package) map[string][]*catalog.Channel {
	joined := map[string][]*catalog.Channel{}
	for _, channel := range after.Channels {
		old := before.Channel(channel.Name)
		listed := sets.New(entryNames(old)...)
		for _, entry := range channel.Entries {
			// A new channel of published versions brings no cluster anything new.
			isRegrouped := old == nil && before.Bundle(entry.Name) != nil
			if !listed.Has(entry.Name) && !isRegrouped {
				joined[entry.Name] = append(joined[entry.Name], channel)
			}
		}
	}
	return joined
}

// entryNames takes nil for a channel that does not exist.
func entryNames(channel *catalog.Channel) []string {
	if channel == nil {
		return nil
	}
	var names []string
	for _, entry := range channel.Entries {
		names = append(names, entry.Name)
	}
	return names
}

// predecessorIn returns what a bundle replaces in a channel, or else the highest version below it there, or nil.
func predecessorIn(channel *catalog.Channel, before, after *catalog.Package, b *catalog.Bundle) *catalog.Bundle {
	// A cluster runs a bundle as it was published.
	find := func(name string) *catalog.Bundle { return cmp.Or(before.Bundle(name), after.Bundle(name)) }
	entry, _ := channel.Entry(b.Name)
	if replaced := find(entry.Replaces); replaced != nil {
		return replaced
	}

	var members []*catalog.Bundle
	for _, name := range slices.Concat(entryNames(before.Channel(channel.Name)), entryNames(channel)) {
		if member := find(name); member != nil {
			members = append(members, member)
		}
	}
	return highestBelow(b, members)
}

// highestBelow returns nil if none of the others is below the bundle.
func highestBelow(b *catalog.Bundle, others []*catalog.Bundle) *catalog.Bundle {
	var below *catalog.Bundle
	for _, other := range others {
		if catalog.Compare(other, b) < 0 && (below == nil || catalog.Compare(other, below) > 0) {
			below = other
		}
	}
	return below
}

func isRewritten(before, after *catalog.Bundle) bool {
	old := *before
	// A catalog may describe one image by its manifests, or by its metadata.
	if old.Image != "" && old.Image == after.Image && (len(old.Manifests) == 0) != (len(after.Manifests) == 0) {
		old.Manifests = after.Manifests
		old.Metadata = after.Metadata
	}
	return !bundle.SameContent(&old, after)
}

// headOf returns nil if the package has no such channel.
func headOf(p *catalog.Package, name string) *catalog.Bundle {
	graph, err := p.Graph(name)
	if err != nil {
		return nil
	}
	return graph.Head()
}
