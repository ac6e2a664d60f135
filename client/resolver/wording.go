package resolver

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// failure returns an explanation, of one fact, of why the slot's Subscription cannot be resolved.
func (s *slot) failure(cause Cause, fact Fact, remedies ...string) *Explanation {
	return &Explanation{
		Subscription: s.subscription.Name,
		Cause:        cause,
		Goal:         s.goalText(nil),
		Facts:        []Fact{fact},
		Remedies:     remedies,
	}
}

// goalText says what the Subscription cannot do. target is the bundle that it cannot have, or nil for any.
func (s *slot) goalText(target *catalog.Bundle) string {
	name := s.subscription.title()
	if s.installed == nil {
		wanted := s.pkg
		if target != nil {
			wanted = bundleText(target)
		}
		return fmt.Sprintf("cannot install %s for %s", wanted, name)
	}
	installed := s.installed.bundle.Version
	if target == nil {
		return fmt.Sprintf("cannot resolve %s, which stays at %s", name, installed)
	}
	return fmt.Sprintf("cannot upgrade %s from %s to %s", name, installed, target.Version)
}

// pinText says what narrows a Subscription beyond its channel, if anything does.
func (s *slot) pinText() string {
	var words []string
	if s.subscription.Version != "" {
		words = append(words, "version "+s.subscription.Version)
	}
	if s.subscription.StartingCSV != "" && s.installed == nil {
		words = append(words, "the startingCSV "+s.subscription.StartingCSV)
	}
	return joinWithAnd(words)
}

// sourceText names the Subscription's one channel or, if it follows several, its catalog.
func (s *slot) sourceText() string {
	if len(s.channels) == 1 && s.subscription.Extension != nil {
		return s.channels[0].text + " of catalog " + s.catalog.Name.String()
	}
	if len(s.channels) == 1 {
		return s.channels[0].text
	}
	return "catalog " + s.catalog.Name.String()
}

// add appends a fact, with the bundles' package and versions in place of the format's %s.
// Other text in the format must have been through [escape].
func (e *Explanation) add(kind FactKind, format string, bundles ...*catalog.Bundle) {
	if len(bundles) == 0 {
		e.Facts = append(e.Facts, Fact{Kind: kind, Text: strings.ReplaceAll(format, "%%", "%")})
		return
	}
	pkg := bundles[0].Package
	versions := versionsOf(bundles)
	e.Facts = append(e.Facts, Fact{
		Kind:     kind,
		Package:  pkg,
		Versions: versions,
		Text:     fmt.Sprintf(format, pkg+" "+versionsText(versions)),
	})
}

// escape makes text safe to use within a format.
func escape(text string) string { return strings.ReplaceAll(text, "%", "%%") }

// versionsOf returns the bundles' versions, lowest first and each once.
func versionsOf(bundles []*catalog.Bundle) []string {
	var versions []string
	for _, b := range slices.SortedFunc(slices.Values(bundles), catalog.Compare) {
		versions = append(versions, b.Version.String())
	}
	return slices.Compact(versions)
}

func versionsText(versions []string) string {
	if len(versions) > 2 {
		return versions[0] + " to " + versions[len(versions)-1]
	}
	return strings.Join(versions, " or ")
}

func bundleText(b *catalog.Bundle) string { return b.Package + " " + b.Version.String() }

func unreadableText(c *Catalog) string {
	return fmt.Sprintf("catalog %s cannot be read (%v)", c.Name, c.Err)
}

// joinWithAnd gives "a, b and c".
func joinWithAnd(words []string) string {
	if len(words) < 2 {
		return strings.Join(words, "")
	}
	last := len(words) - 1
	return strings.Join(words[:last], ", ") + " and " + words[last]
}

func quoted(words []string) []string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = strconv.Quote(word)
	}
	return list
}
