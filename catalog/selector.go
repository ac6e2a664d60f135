package catalog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/plain"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// A Selector picks bundles of one package. An empty field narrows nothing.
type Selector struct {
	Package string
	Channel string
	// Versions is a version or a range, as [ParsePin] reads it.
	Versions string
}

// ParseSelector reads "PACKAGE[/CHANNEL][@RANGE]".
func ParseSelector(text string) (Selector, error) {
	path, versions, hasVersions := strings.Cut(text, "@")
	name, channel, hasChannel := strings.Cut(path, "/")
	emptyChannel := hasChannel && channel == ""
	if name == "" || emptyChannel {
		return Selector{}, fmt.Errorf("%q is not of the form PACKAGE[/CHANNEL][@RANGE]", text)
	}
	if strings.Contains(name, ",") {
		return Selector{}, fmt.Errorf("%q names several packages; give each by itself", text)
	}
	if hasVersions {
		if _, err := ParsePin(versions); err != nil {
			return Selector{}, err
		}
	}
	return Selector{Package: name, Channel: channel, Versions: versions}, nil
}

// String gives the selector as [ParseSelector] reads it.
func (s Selector) String() string {
	text := s.Package
	if s.Channel != "" {
		text += "/" + s.Channel
	}
	if s.Versions != "" {
		text += "@" + s.Versions
	}
	return text
}

// An entryID names one entry of a catalog.
type entryID struct{ pkg, channel, bundle string }

// match returns the entries that the selector picks, and fails if there is none.
func (c *Catalog) match(s Selector) ([]entryID, error) {
	p := c.Package(s.Package)
	if p == nil {
		return nil, fmt.Errorf("package %q %w%s", s.Package, ErrNotFound, spelling.Hint(s.Package, c.PackageNames()))
	}
	if s.Channel != "" && p.Channel(s.Channel) == nil {
		known := plain.Line(strings.Join(p.ChannelNames(), ", "))
		return nil, fmt.Errorf("package %q, channel %q %w; it has %s", p.Name, s.Channel, ErrNotFound, known)
	}
	versions, err := ParsePin(cmp.Or(s.Versions, "*"))
	if err != nil {
		return nil, err
	}

	var matched []entryID
	var listed []*Bundle
	for _, channel := range p.Channels {
		if s.Channel != "" && s.Channel != channel.Name {
			continue
		}
		for _, e := range channel.Entries {
			b := p.Bundle(e.Name)
			if b == nil {
				continue
			}
			listed = append(listed, b)
			if versions.Contains(b.Version) {
				matched = append(matched, entryID{p.Name, channel.Name, b.Name})
			}
		}
	}

	if len(listed) > 0 && len(matched) == 0 {
		lowest := slices.MinFunc(listed, Compare).Version
		highest := slices.MaxFunc(listed, Compare).Version
		return nil, fmt.Errorf("%s %w; the versions run from %s to %s", s, ErrNotFound, lowest, highest)
	}
	return matched, nil
}

// HeadSelectors returns a selector for the best installable version that each of some selectors picks in each
// channel. With none, it returns one for the head of every channel.
func (c *Catalog) HeadSelectors(selectors ...Selector) ([]Selector, error) {
	if len(selectors) == 0 {
		for _, p := range c.Packages {
			selectors = append(selectors, Selector{Package: p.Name})
		}
	}

	var heads []Selector
	for _, s := range selectors {
		matched, err := c.match(s)
		if err != nil {
			return nil, err
		}
		p := c.Package(s.Package)
		found := len(heads)
		picked := setOf(matched)
		for _, channel := range p.Channels {
			order, _ := channel.Order()
			isMatched := func(e Entry) bool { return picked[entryID{p.Name, channel.Name, e.Name}] }
			if i := slices.IndexFunc(order, isMatched); i >= 0 {
				version := p.Bundle(order[i].Name).Version.String()
				heads = append(heads, Selector{Package: p.Name, Channel: channel.Name, Versions: version})
			}
		}
		if len(heads) == found {
			return nil, fmt.Errorf("%s picks only versions that are skipped, and so cannot be installed", s)
		}
	}
	return heads, nil
}
