package catalog

import (
	"cmp"
	"slices"
	"strings"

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
	sound, seen := true, map[string]bool{}
	for _, e := range c.Entries {
		r := r.entry(e)
		b := r.pkg.Bundle(e.Name)
		switch {
		case seen[e.Name]:
			r.errorf("channel %q lists %s twice", c.Name, e.Name).fix("merge the two entries")
			sound = false
		case b == nil:
			finding := r.errorf("channel %q lists %q, which is not a bundle of %s", c.Name, e.Name, r.pkg.Name)
			finding.fix("add that bundle, or delete the entry")
			if near, ok := spelling.Nearest(e.Name, names(r.pkg.Bundles, bundleName)); ok {
				finding.fix("did you mean %s?", near)
			}
			sound = false
		default:
			validateEdges(r, e, b)
		}
		seen[e.Name] = true
	}
	if sound {
		validateGraph(r, c)
	}
}

func (r report) entry(e Entry) report {
	r.bundle = e.Name
	return r.at(cmp.Or(e.Origin, r.position))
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
	next := b.Version
	next.Patch, next.Pre = next.Patch+1, nil
	if skipRange.Contains(next) || slices.ContainsFunc(r.pkg.Bundles, func(other *Bundle) bool {
		return other.Version.GT(b.Version) && skipRange.Contains(other.Version)
	}) {
		r.warnf("the skipRange %q of %s reaches above its own version, so OLM may downgrade to it", e.SkipRange, e.Name).
			fix(`end the range with "<%s"`, b.Version)
	}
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
	for _, e := range c.Entries {
		if _, skipped := skippedBy[e.Name]; skipped || slices.Contains(chain, e.Name) {
			continue
		}
		finding := r.entry(e).errorf("%s is stranded in channel %q: nothing that can be installed replaces or skips it", e.Name, c.Name)
		finding.fix("add it to the skips of %s", heads[0])
		if cut := c.firstSkippedAbove(e.Name, skippedBy); cut != "" {
			finding.Fault = e.Name + " is stranded in channel \"" + c.Name + "\": it upgrades only through " + cut + ", which " + skippedBy[cut] + " skips"
			finding.fix("add %s to the skips of %s, or take %s out of them", e.Name, skippedBy[cut], cut)
		}
	}
}

// chain returns the walk from the head along replaces as opm takes it, which
// ends before the first skipped entry, and which entry skips each skipped name.
func (c *Channel) chain() (chain []string, skippedBy map[string]string) {
	skippedBy = map[string]string{}
	byName := make(map[string]Entry, len(c.Entries))
	for _, e := range c.Entries {
		byName[e.Name] = e
		for _, skip := range e.Skips {
			skippedBy[skip] = max(skippedBy[skip], e.Name)
		}
	}
	head, err := c.Head()
	if err != nil {
		return nil, skippedBy
	}
	for e, ok := byName[head], true; ok && skippedBy[e.Name] == ""; e, ok = byName[e.Replaces] {
		chain = append(chain, e.Name)
		delete(byName, e.Name)
	}
	return chain, skippedBy
}

// firstSkippedAbove climbs from an entry through what replaces it, to the first skipped one.
func (c *Channel) firstSkippedAbove(name string, skippedBy map[string]string) string {
	for range c.Entries {
		i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Replaces == name })
		if i < 0 {
			break
		}
		if name = c.Entries[i].Name; skippedBy[name] != "" {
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
		r.entry(e).errorf("channel %q has more than one head: nothing replaces or skips %s or %s", c.Name, head, highest).
			Fix = r.pkg.LinkAdvice(c.Entries, r.pkg.Bundle(head))
	}
}

// LinkAdvice says how to give a bundle an upgrade among some entries, none of
// which replaces or skips it, going by the likeliest reason that none does.
func (p *Package) LinkAdvice(entries []Entry, b *Bundle) string {
	var next *Bundle
	var nextEntry Entry
	var rangeOf string
	for _, e := range entries {
		other := p.Bundle(e.Name)
		if other == nil || other == b {
			continue
		}
		for _, edge := range append([]string{e.Replaces}, e.Skips...) {
			if edge != "" && p.Bundle(edge) == nil && misspells(edge, b) {
				return "the entry " + e.Name + " names \"" + edge + "\"; did you mean " + b.Name + "?"
			}
		}
		if len(b.Version.Pre) > 0 && b.Version.FinalizeVersion() == other.Version.String() {
			return "a hyphen suffix marks a prerelease, so " + b.Version.String() + " sorts before " + other.Version.String() +
				"; to follow it, use the next patch version, or else make " + other.Name + " replace " + b.Name
		}
		if Compare(other, b) > 0 && e.Supersedes(b.Name, b.Version) {
			rangeOf = e.Name
		}
		if Compare(other, b) > 0 && (next == nil || Compare(other, next) < 0) {
			next, nextEntry = other, e
		}
	}
	switch {
	case rangeOf != "":
		return "a skipRange alone does not settle the head; also name " + b.Name + " in the replaces or skips of " + rangeOf
	case next == nil:
		return "make " + b.Name + " replace the version before it"
	case nextEntry.Replaces == "":
		return "add \"replaces: " + b.Name + "\" to " + next.Name
	default:
		return "add " + b.Name + " to the skips of " + next.Name
	}
}

// misspells reports whether an edge that names no bundle has this one's version.
func misspells(edge string, b *Bundle) bool {
	before, found := strings.CutSuffix(edge, b.Version.String())
	return found && (before == "" || !strings.ContainsAny(before[len(before)-1:], "0123456789"))
}
