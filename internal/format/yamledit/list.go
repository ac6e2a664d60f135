package yamledit

import (
	"cmp"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
)

// compareLists finds which items stay, go and come. It reports false if base does not have the text's items.
// The two may have them in different orders, and then the text keeps its own.
func compareLists(value, base, want *node) (changes, bool) {
	inText, ok := findInText(value, base)
	if !ok {
		return changes{}, false
	}

	c := newChanges()
	for _, item := range value.children {
		c.removed[item] = true
	}
	baseKeys, wantKeys := comparisonKeys(base.children, want.children)
	matcher := difflib.NewMatcherWithJunk(baseKeys, wantKeys, false, nil)

	var previous *node
	next := 0
	for _, match := range matcher.GetMatchingBlocks() {
		c.added[previous] = append(c.added[previous], want.children[next:match.B]...)
		for i := range match.Size {
			old := base.children[match.A+i]
			previous = inText[old]
			delete(c.removed, previous)
			c.kept = append(c.kept, pair{previous, old, want.children[match.B+i]})
		}
		next = match.B + match.Size
	}
	return c, true
}

// identity returns what names an item of a list, whatever else of it changes. Several may have the same.
func identity(item *node) string {
	if item.kind != mapping {
		return item.text
	}
	return strings.Join([]string{
		item.textAt("schema"),
		item.textAt("package"),
		item.textAt("type"),
		item.textAt("reference", "schema"),
		cmp.Or(item.textAt("name"), item.textAt("reference", "name"), item.textAt("image")),
	}, "\x00")
}

// findInText pairs each item of base with the one in the text that has its identity. Several go by their order.
func findInText(value, base *node) (map[*node]*node, bool) {
	unpaired := map[string][]*node{}
	for _, item := range value.children {
		unpaired[identity(item)] = append(unpaired[identity(item)], item)
	}

	inText := map[*node]*node{}
	for _, item := range base.children {
		candidates := unpaired[identity(item)]
		if len(candidates) == 0 {
			return nil, false
		}
		inText[item] = candidates[0]
		unpaired[identity(item)] = candidates[1:]
	}
	return inText, len(value.children) == len(base.children)
}

// comparisonKeys gives each item its identity or, if that is not its alone, its whole content.
func comparisonKeys(base, want []*node) (baseKeys, wantKeys []string) {
	isShared := map[string]bool{}
	for _, items := range [][]*node{base, want} {
		seen := map[string]bool{}
		for _, item := range items {
			id := identity(item)
			isShared[id] = isShared[id] || seen[id]
			seen[id] = true
		}
	}

	keysOf := func(items []*node) []string {
		var keys []string
		for _, item := range items {
			key := identity(item)
			if isShared[key] {
				key = string(item.raw)
			}
			keys = append(keys, key)
		}
		return keys
	}
	return keysOf(base), keysOf(want)
}
