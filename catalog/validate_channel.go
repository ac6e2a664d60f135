package catalog

import (
	"slices"

	"github.com/chandler-dev/chandler/internal/spelling"
)

func validateChannel(r report, c *Channel) {
	if c.Name == "" {
		r.errorf("a channel of %s has no name", r.pkg.Name).fix(`name it, as in "stable"`)
	}
	if len(c.Entries) == 0 {
		r.errorf("channel %q has no entries", c.Name).fix("list a bundle in it, or delete it")
		return
	}

	entriesValid := true
	seen := map[string]bool{}
	for _, e := range c.Entries {
		r := r.entry(e)
		b := r.pkg.Bundle(e.Name)
		switch {
		case seen[e.Name]:
			r.errorf("channel %q lists %s twice", c.Name, e.Name).fix("merge the two entries")
			entriesValid = false
		case b == nil:
			finding := r.errorf("channel %q lists %q, which is not a bundle of %s", c.Name, e.Name, r.pkg.Name)
			finding.fix("add that bundle, or delete the entry")
			if near, ok := spelling.Nearest(e.Name, names(r.pkg.Bundles, bundleName)); ok {
				finding.fix("did you mean %s?", near)
			}
			entriesValid = false
		default:
			validateEdges(r, e, b)
		}
		seen[e.Name] = true
	}
	if entriesValid {
		validateGraph(r, c)
	}
}

func validateEdges(r report, e Entry, b *Bundle) {
	if slices.Contains(e.Skips, "") {
		r.errorf("%s has an empty name in its skips", e.Name).fix("delete it")
	}
	if e.Replaces == e.Name || slices.Contains(e.Skips, e.Name) {
		r.errorf("%s replaces or skips itself", e.Name).fix("name the version before it")
	}
	if e.SkipRange == "" {
		return
	}
	skipRange, err := ParseRange(e.SkipRange)
	if err != nil {
		r.errorf("%s has an unreadable skipRange: %v", e.Name, err).fix(`write it as in "<%s"`, b.Version)
		return
	}
	if skipRange.String() != e.SkipRange {
		r.errorf("%s has the skipRange %q, which OLM cannot read", e.Name, e.SkipRange).fix("write %q", skipRange)
	}
	if r.pkg.reachesAbove(skipRange, b) {
		const format = "the skipRange %q of %s reaches above its own version, so OLM may downgrade to it"
		r.warnf(format, e.SkipRange, e.Name).fix(`end the range with "<%s"`, b.Version)
	}
}

// reachesAbove reports whether a range holds a bundle's next patch, or any higher version of the package.
func (p *Package) reachesAbove(versions Range, b *Bundle) bool {
	nextPatch := b.Version
	nextPatch.Patch++
	nextPatch.Pre = nil
	if versions.Contains(nextPatch) {
		return true
	}
	return slices.ContainsFunc(p.Bundles, func(other *Bundle) bool {
		return other.Version.GT(b.Version) && versions.Contains(other.Version)
	})
}

func validateGraph(r report, c *Channel) {
	heads := c.Heads()
	if len(heads) > 1 {
		reportHeads(r, c, heads)
		return
	}
	if _, err := c.Order(); err != nil {
		r.errorf("%v", err).fix("make each entry replace an earlier version")
		return
	}
	chain, skippedBy := c.chain()
	onChain := setOf(chain)
	for _, e := range c.Entries {
		_, skipped := skippedBy[e.Name]
		if !skipped && !onChain[e.Name] {
			reportStranded(r.entry(e), c, heads[0], skippedBy)
		}
	}
}

// reportStranded blames an entry from which no upgrade leads to the head.
func reportStranded(r report, c *Channel, head string, skippedBy map[string]string) {
	name := r.bundle
	skipped := c.firstSkippedAbove(name, skippedBy)
	if skipped == "" {
		r.errorf("%s is stranded in channel %q: nothing that can be installed replaces or skips it", name, c.Name).
			fix("add it to the skips of %s", head)
		return
	}
	skipper := skippedBy[skipped]
	const format = `%s is stranded in channel "%s": it upgrades only through %s, which %s skips`
	r.errorf(format, name, c.Name, skipped, skipper).
		fix("add %s to the skips of %s, or take %s out of them", name, skipper, skipped)
}

// firstSkippedAbove climbs from an entry through what replaces it, to the first skipped one.
func (c *Channel) firstSkippedAbove(name string, skippedBy map[string]string) string {
	// The number of entries bounds the climb, in case of a cycle.
	for range c.Entries {
		i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Replaces == name })
		if i < 0 {
			break
		}
		name = c.Entries[i].Name
		if skippedBy[name] != "" {
			return name
		}
	}
	return ""
}

// reportHeads blames each head but the highest, with the likeliest cause.
func reportHeads(r report, c *Channel, heads []string) {
	slices.SortFunc(heads, func(a, b string) int { return Compare(r.pkg.Bundle(a), r.pkg.Bundle(b)) })
	highest := heads[len(heads)-1]
	for _, head := range heads[:len(heads)-1] {
		e, _ := c.Entry(head)
		const format = "channel %q has more than one head: nothing replaces or skips %s or %s"
		finding := r.entry(e).errorf(format, c.Name, head, highest)
		finding.Fix = r.pkg.LinkAdvice(c.Entries, r.pkg.Bundle(head))
	}
}
