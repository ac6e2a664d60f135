package template

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// tierLists has the references in each tier of a semver template.
type tierLists map[string][]string

func (t Template) tierLists() tierLists {
	lists := tierLists{}
	for _, tier := range tiers {
		for _, item := range t.At(tier, "bundles").Members() {
			lists[tier] = append(lists[tier], item.Text("image"))
		}
	}
	return lists
}

// tierOf takes a tier, or a channel that one generates, such as stable-v1.2.
func tierOf(channel string) (string, error) {
	tier, _, _ := strings.Cut(strings.ToLower(channel), "-v")
	if !slices.Contains(tiers, tier) {
		return "", fmt.Errorf("a semver template has no channel %q; name one of %s", channel, strings.Join(tiers, ", "))
	}
	return tier, nil
}

// Promote adds the selected bundles to a tier of a semver template.
func (e Editor) Promote(s catalog.Selector, channel string) (Edited, error) {
	target, err := tierOf(channel)
	if err != nil {
		return Edited{}, err
	}
	selected, err := e.match(s)
	if err != nil {
		return Edited{}, err
	}

	lists := e.tierLists()
	for _, tier := range tiers {
		for _, reference := range selected[tier] {
			lists[target] = e.withReference(lists[target], reference)
		}
	}
	return e.writeTiers(lists)
}

// withReference puts a reference after the last one of a lower version, unless the list has it.
func (e Editor) withReference(list []string, reference string) []string {
	if slices.Contains(list, reference) {
		return list
	}
	at := 0
	for i, other := range list {
		if catalog.Compare(e.Bundles[other].Stored, e.Bundles[reference].Stored) < 0 {
			at = i + 1
		}
	}
	return slices.Insert(list, at, reference)
}

// Remove takes the selected bundles out of a semver template.
func (e Editor) Remove(s catalog.Selector) (Edited, error) {
	selected, err := e.match(s)
	if err != nil {
		return Edited{}, err
	}
	lists := e.tierLists()
	remaining := 0
	for tier := range lists {
		isSelected := func(reference string) bool { return slices.Contains(selected[tier], reference) }
		lists[tier] = slices.DeleteFunc(lists[tier], isSelected)
		remaining += len(lists[tier])
	}
	if remaining == 0 {
		return Edited{}, errors.New("that would empty the template; delete it, and remove the package from the catalog")
	}
	return e.writeTiers(lists)
}

// match returns what a selector picks in each tier, and fails if that is nothing.
func (e Editor) match(s catalog.Selector) (tierLists, error) {
	versions, err := catalog.ParsePin(cmp.Or(s.Versions, "*"))
	if err != nil {
		return nil, err
	}
	selected := tierLists{}
	for tier, references := range e.tierLists() {
		for _, reference := range references {
			b := e.Bundles[reference].Stored
			major := fmt.Sprintf("%s-v%d", tier, b.Version.Major)
			channels := []string{"", tier, major, fmt.Sprintf("%s.%d", major, b.Version.Minor)}
			if b.Package == s.Package && slices.Contains(channels, s.Channel) && versions.Contains(b.Version) {
				selected[tier] = append(selected[tier], reference)
			}
		}
	}
	if len(selected) == 0 {
		return nil, fmt.Errorf("%s %w in the template", s, catalog.ErrNotFound)
	}
	return selected, nil
}

func (e Editor) writeTiers(lists tierLists) (Edited, error) {
	base, err := e.tiersAsJSON(e.tierLists())
	if err != nil {
		return Edited{}, err
	}
	want, err := e.tiersAsJSON(lists)
	if err != nil {
		return Edited{}, err
	}
	edited, err := e.rewrite(base, want)
	if err != nil {
		return Edited{}, err
	}
	for _, tier := range tiers {
		if !slices.Equal(edited.tierLists()[tier], lists[tier]) {
			return Edited{}, errAnchors
		}
	}
	return edited, nil
}

// tiersAsJSON writes keys with capitals if the template does, as opm's examples have them.
func (e Editor) tiersAsJSON(lists tierLists) ([]byte, error) {
	key := func(name string) string { return name }
	for written := range e.Members() {
		if written == "Schema" {
			key = func(name string) string { return strings.ToUpper(name[:1]) + name[1:] }
		}
	}

	type item = map[string]string
	document := map[string]map[string][]item{}
	for tier, references := range lists {
		items := []item{}
		for _, reference := range references {
			items = append(items, item{key("image"): reference})
		}
		document[key(tier)] = map[string][]item{key("bundles"): items}
	}
	return json.Marshal(document)
}
