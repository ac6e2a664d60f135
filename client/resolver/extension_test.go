package resolver_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/Masterminds/semver/v3"
	"pgregory.net/rapid"

	"github.com/chandler-dev/chandler/client/resolver"
)

// This file states OLM v1's choice of a bundle as plainly as it can, with none of the resolver's code.

// These are in ascending order.
var plainVersions = []string{"0.2.3", "1.0.0", "1.0.0+2", "1.1.0", "1.4.0-rc.1", "1.4.0", "2.0.0"}

// A plainEntry has versions as their places in plainVersions.
type plainEntry struct {
	channel string
	version int
	// Each of these is -1 if the entry lacks it. The skipRange has all that lie below a version.
	replaces, skips, skipsBelow int
}

type plainCatalog struct {
	name       string
	priority   int
	entries    []plainEntry
	deprecated []bool
}

type plainExtension struct {
	channels      []string
	versions      string
	selfCertified bool
	// installed is -1 if nothing is.
	installed int
}

func drawPlainCatalog(t *rapid.T, name string) plainCatalog {
	c := plainCatalog{name: name, priority: rapid.IntRange(0, 1).Draw(t, "priority")}
	for version := range plainVersions {
		c.deprecated = append(c.deprecated, rapid.IntRange(0, 4).Draw(t, "deprecated") == 4)
		for _, channel := range []string{"stable", "fast"} {
			if !rapid.Bool().Draw(t, "listed") {
				continue
			}
			earlier := rapid.IntRange(-1, version-1)
			c.entries = append(c.entries, plainEntry{
				channel:    channel,
				version:    version,
				replaces:   earlier.Draw(t, "replaces"),
				skips:      earlier.Draw(t, "skips"),
				skipsBelow: rapid.SampledFrom([]int{-1, -1, version}).Draw(t, "skipRange"),
			})
		}
	}
	return c
}

func (c plainCatalog) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "clustercatalog %s priority=%d\n", c.name, c.priority)
	for _, e := range c.entries {
		fmt.Fprintf(&text, "w/%s %s", e.channel, plainVersions[e.version])
		edges := map[string]int{"replaces=": e.replaces, "skips=": e.skips, "skipRange=<": e.skipsBelow}
		for word, version := range edges {
			if version >= 0 {
				text.WriteString(" " + word + plainVersions[version])
			}
		}
		if c.deprecated[e.version] {
			text.WriteString(" deprecated=No.")
		}
		text.WriteString("\n")
	}
	return text.String()
}

func (x plainExtension) String() string {
	text := fmt.Sprintf("extension w channels=%q version=%q", strings.Join(x.channels, " "), x.versions)
	if x.selfCertified {
		text += " policy=SelfCertified"
	}
	if x.installed >= 0 {
		text += "\ninstalled-everywhere w " + plainVersions[x.installed]
	}
	return text + "\n"
}

func plainVersion(place int) *semver.Version { return semver.MustParse(plainVersions[place]) }

func (x plainExtension) inRange(version *semver.Version) bool {
	constraint, err := semver.NewConstraint(x.versions)
	return x.versions == "" || err == nil && constraint.Check(version)
}

func (x plainExtension) accepts(e plainEntry) bool {
	if len(x.channels) > 0 && !slices.Contains(x.channels, e.channel) || !x.inRange(plainVersion(e.version)) {
		return false
	}
	if x.installed < 0 || x.selfCertified || slices.Contains([]int{e.version, e.replaces, e.skips}, x.installed) {
		return true
	}
	return e.skipsBelow >= 0 && plainVersion(x.installed).LessThan(plainVersion(e.skipsBelow))
}

type plainOffer struct {
	catalog  string
	version  int
	priority int
	// current is 1 unless it is deprecated.
	current int
}

// choose returns "catalog version", "tie" or "none".
func (x plainExtension) choose(catalogs []plainCatalog) string {
	var offers []plainOffer
	for _, c := range catalogs {
		var candidates []plainOffer
		for _, e := range c.entries {
			candidate := plainOffer{catalog: c.name, version: e.version, priority: c.priority, current: 1}
			if c.deprecated[e.version] {
				candidate.current = 0
			}
			if x.accepts(e) {
				candidates = append(candidates, candidate)
			}
		}
		if len(candidates) > 0 {
			byVersion := func(a, b plainOffer) int { return cmp.Or(a.current-b.current, a.version-b.version) }
			offers = append(offers, slices.MaxFunc(candidates, byVersion))
		}
	}

	bestFirst := func(a, b plainOffer) int { return cmp.Or(b.current-a.current, b.priority-a.priority) }
	slices.SortFunc(offers, bestFirst)
	switch {
	case len(offers) == 0:
		return "none"
	case len(offers) > 1 && bestFirst(offers[0], offers[1]) == 0:
		return "tie"
	default:
		return offers[0].catalog + " " + plainVersions[offers[0].version]
	}
}

// outcome returns a result as [plainExtension.choose] would, and "walk" for the one deliberate difference.
func (x plainExtension) outcome(result resolver.Result) string {
	for choice := range result.Choices() {
		end := choice.Bundle
		if len(choice.Path) > 0 {
			end = choice.Path[len(choice.Path)-1]
		}
		isInside := x.inRange(semver.MustParse(choice.Bundle.Version.String()))
		if !isInside && x.inRange(semver.MustParse(end.Version.String())) {
			return "walk"
		}
		return choice.Catalog.Name + " " + choice.Bundle.Version.String()
	}
	if strings.Contains(result.Err().Error(), "same priority") {
		return "tie"
	}
	return "none"
}

func TestExtensionsChooseAsOLMv1Does(t *testing.T) {
	ranges := []string{"", "1.0", "^1", ">=1.4.0-0", "2.0.0", "<1 || >=1.4"}
	outcomes := map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		catalogs := []plainCatalog{drawPlainCatalog(t, "a"), drawPlainCatalog(t, "b")}
		for range 10 {
			x := plainExtension{
				channels:      rapid.SampledFrom([][]string{nil, {"stable"}, {"fast", "stable"}}).Draw(t, "channels"),
				versions:      rapid.SampledFrom(ranges).Draw(t, "range"),
				selfCertified: rapid.Bool().Draw(t, "selfCertified"),
				installed:     rapid.IntRange(-1, len(plainVersions)-1).Draw(t, "installed"),
			}
			question := fmt.Sprint(catalogs[0], catalogs[1], x)
			got := x.outcome(mustResolve(t, parse(question)))
			want := x.choose(catalogs)
			// Where OLM v1 finds nothing, a distant pin is walked to. Two catalogs may tie for that.
			mayWalk := want == "none" && x.installed >= 0 && x.versions != ""
			if got != want && (!mayWalk || got != "walk" && got != "tie") {
				t.Fatalf("got %q, want %q, for:\n%s", got, want, question)
			}
			kind, _, _ := strings.Cut(got, " ")
			outcomes[kind]++
		}
	})
	if len(outcomes) != 5 {
		t.Errorf("want both catalogs, ties, failures and walks among the outcomes, got %v", outcomes)
	}
}
