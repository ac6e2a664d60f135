package catalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/blang/semver/v4"
)

// A Channel is an upgrade graph over some of a package's bundles.
type Channel struct {
	Name string
	// Entries keeps the author's order, which has no meaning.
	Entries    []Entry
	Properties []Property
	// Deprecation tells users why to leave the channel. Empty means not deprecated.
	Deprecation string
	Origin      Position
}

// An Entry puts a bundle in a channel, and says what may upgrade to it. Its
// edges may name bundles that the catalog does not hold.
type Entry struct {
	Name      string
	Replaces  string
	Skips     []string
	SkipRange string
	Origin    Position
}

// Entry returns the entry for the bundle of that name.
func (c *Channel) Entry(name string) (Entry, bool) {
	i := slices.IndexFunc(c.Entries, func(e Entry) bool { return e.Name == name })
	if i < 0 {
		return Entry{}, false
	}
	return c.Entries[i], true
}

// entriesByName is for many calls of [Channel.Entry].
func (c *Channel) entriesByName() map[string]Entry {
	byName := make(map[string]Entry, len(c.Entries))
	for _, e := range slices.Backward(c.Entries) {
		byName[e.Name] = e
	}
	return byName
}

// setOf returns a set of some items.
func setOf[T comparable](items []T) map[T]bool {
	set := make(map[T]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// Heads returns the sorted names of the entries that no other entry replaces or
// skips. A valid channel has one. Versions and skipRange play no part.
func (c *Channel) Heads() []string {
	superseded := make(map[string]bool, len(c.Entries))
	for _, e := range c.Entries {
		if e.Replaces != e.Name {
			superseded[e.Replaces] = true
		}
		for _, skip := range e.Skips {
			if skip != e.Name {
				superseded[skip] = true
			}
		}
	}
	var heads []string
	for _, e := range c.Entries {
		if !superseded[e.Name] {
			heads = append(heads, e.Name)
		}
	}
	slices.Sort(heads)
	return slices.Compact(heads)
}

// Head returns the name of the channel's one head.
func (c *Channel) Head() (string, error) {
	heads := c.Heads()
	switch {
	case len(c.Entries) == 0:
		return "", fmt.Errorf("channel %q has no entries", c.Name)
	case len(heads) == 0:
		return "", fmt.Errorf("channel %q has no head, because its edges form a cycle: %s", c.Name, c.findCycle())
	case len(heads) > 1:
		return "", fmt.Errorf("channel %q has %d heads: %s", c.Name, len(heads), strings.Join(heads, ", "))
	default:
		return heads[0], nil
	}
}

// findCycle names the entries of one, in a channel that has no head. There each entry is superseded by another.
func (c *Channel) findCycle() string {
	supersededBy := map[string]string{}
	for _, e := range c.Entries {
		for _, older := range e.namedEdges() {
			if older != e.Name {
				supersededBy[older] = e.Name
			}
		}
	}

	var walk []string
	seenAt := map[string]int{}
	for name := c.Entries[0].Name; ; name = supersededBy[name] {
		if first, seen := seenAt[name]; seen {
			return strings.Join(append(walk[first:], name), " -> ")
		}
		seenAt[name] = len(walk)
		walk = append(walk, name)
	}
}

// replacesCycle names the entries on the way from one back to itself.
func replacesCycle(byName map[string]Entry, start string) string {
	cycle := []string{start}
	for name := byName[start].Replaces; name != start; name = byName[name].Replaces {
		cycle = append(cycle, name)
	}
	return strings.Join(append(cycle, start), " replaces ")
}

// Order returns the entries that can be installed or upgraded to, best first.
// As in OLM, that is the walk from the head along replaces, which passes
// through skipped entries but leaves them out.
func (c *Channel) Order() ([]Entry, error) {
	head, err := c.Head()
	if err != nil {
		return nil, err
	}
	byName := make(map[string]Entry, len(c.Entries))
	for _, e := range c.Entries {
		byName[e.Name] = e
	}

	var order []Entry
	skipped := map[string]bool{}
	visited := map[string]bool{}
	e := byName[head]
	for {
		if visited[e.Name] {
			return nil, fmt.Errorf("channel %q has a cycle of replaces: %s", c.Name, replacesCycle(byName, e.Name))
		}
		visited[e.Name] = true
		if !skipped[e.Name] {
			order = append(order, e)
		}
		for _, skip := range e.Skips {
			skipped[skip] = true
		}

		next, listed := byName[e.Replaces]
		if !listed || e.Replaces == e.Name {
			return order, nil
		}
		e = next
	}
}

// chain returns the walk from the head along replaces as opm takes it, which
// ends before the first skipped entry, and which entry skips each skipped name.
func (c *Channel) chain() (chain []string, skippedBy map[string]string) {
	skippedBy = map[string]string{}
	unvisited := make(map[string]Entry, len(c.Entries))
	for _, e := range c.Entries {
		unvisited[e.Name] = e
		for _, skip := range e.Skips {
			// Of several, the last by name counts, so that the order of the entries does not.
			skippedBy[skip] = max(skippedBy[skip], e.Name)
		}
	}

	name, err := c.Head()
	if err != nil {
		return nil, skippedBy
	}
	for {
		e, ok := unvisited[name]
		if !ok || skippedBy[name] != "" {
			return chain, skippedBy
		}
		chain = append(chain, name)
		delete(unvisited, name)
		name = e.Replaces
	}
}

// replacesOrSkips reports whether the entry has an edge that names a bundle.
func (e Entry) replacesOrSkips(name string) bool {
	return name != "" && (e.Replaces == name || slices.Contains(e.Skips, name))
}

// namedEdges returns what the entry replaces, which may be empty, and then what it skips.
func (e Entry) namedEdges() []string { return append([]string{e.Replaces}, e.Skips...) }

// Supersedes reports whether the entry has an edge of any of the three kinds
// from the bundle with that name and version. An unreadable skipRange is no edge.
func (e Entry) Supersedes(name string, version semver.Version) bool {
	if e.Name == name {
		return false
	}
	if e.replacesOrSkips(name) {
		return true
	}
	if e.SkipRange == "" {
		return false
	}
	skipRange, err := ParseRange(e.SkipRange)
	return err == nil && skipRange.Contains(version)
}
