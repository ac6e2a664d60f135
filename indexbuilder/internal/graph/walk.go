package graph

import (
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// A walker makes channels from the edges that bundles declare.
type walker struct {
	pkg    *catalog.Package
	byName map[string]Member
	// unreached says of each bundle why a channel that should hold it does not.
	unreached map[string]catalog.Finding
	findings  catalog.Findings
}

// walk returns the walk down from the highest version that names the channel,
// and what that walk skips, in order of version.
func (w *walker) walk(channel string, declared []Member) []catalog.Entry {
	var chain []catalog.Entry
	var stranded []Member
	skippedBy, in, cut := map[string]string{}, map[string]bool{}, ""
	for m, ok := declared[len(declared)-1], true; ok && !in[m.Inline.Name]; m, ok = w.byName[m.Entry.Replaces] {
		name := m.Inline.Name
		switch in[name] = true; {
		case skippedBy[name] != "" && cut == "":
			cut = name
		case skippedBy[name] != "":
		case cut != "":
			stranded = append(stranded, m)
			continue
		default:
			chain = append(chain, m.Entry)
		}
		for _, skip := range m.Entry.Skips {
			if !in[skip] {
				skippedBy[skip] = name
			}
		}
	}
	entries := w.withSkipped(chain, skippedBy)
	for _, m := range stranded {
		w.rescue(&entries, len(chain), m, fmt.Sprintf("%s is stranded in channel %q: it upgrades only through %s, which %s skips", m.Inline.Name, channel, cut, skippedBy[cut]),
			fmt.Sprintf("add it to the skips of %s, or take %s out of them", skippedBy[cut], cut))
	}
	for _, m := range declared {
		if !in[m.Inline.Name] && skippedBy[m.Inline.Name] == "" {
			w.rescue(&entries, len(chain), m, fmt.Sprintf("%s names channel %q, but the walk down from %s neither reaches nor skips it", m.Inline.Name, channel, chain[0].Name), "")
		}
	}
	// An entry beside the chain must not cut it, nor the chain's end close a cycle.
	onChain := func(name string) bool {
		return slices.ContainsFunc(chain, func(e catalog.Entry) bool { return e.Name == name })
	}
	for i := range entries {
		e := &entries[i]
		e.Skips = slices.DeleteFunc(slices.Clone(e.Skips), func(skip string) bool { return skip != e.Name && onChain(skip) })
		if i >= len(chain) && e.Replaces == chain[0].Name {
			e.Replaces = ""
		}
	}
	slices.SortFunc(entries, func(a, b catalog.Entry) int { return catalog.Compare(w.pkg.Bundle(a.Name), w.pkg.Bundle(b.Name)) })
	return entries
}

func (w *walker) withSkipped(chain []catalog.Entry, skippedBy map[string]string) []catalog.Entry {
	entries := slices.Clone(chain)
	for _, b := range w.pkg.Bundles {
		if skippedBy[b.Name] != "" {
			entries = append(entries, w.byName[b.Name].Entry)
		}
	}
	return entries
}

// rescue adds a bundle that a skipRange on the chain already upgrades, by naming
// it in that entry's skips. It records any other as unreached.
func (w *walker) rescue(entries *[]catalog.Entry, chainLength int, m Member, fault, fix string) {
	for i, e := range slices.Backward((*entries)[:chainLength]) {
		if e.Supersedes(m.Inline.Name, m.Inline.Version) && catalog.Compare(w.pkg.Bundle(e.Name), m.Inline) > 0 {
			(*entries)[i].Skips = append(slices.Clip(e.Skips), m.Inline.Name)
			*entries = append(*entries, m.Entry)
			w.findings = append(w.findings, m.finding(catalog.Warning,
				fmt.Sprintf("only a skipRange upgrades %s, and a range alone does not settle the head; adding it to the skips of %s", m.Inline.Name, e.Name),
				"name it in that bundle's replaces or skips"))
			return
		}
	}
	if fix == "" {
		fix = w.pkg.LinkAdvice(*entries, w.pkg.Bundle(m.Inline.Name))
	}
	w.unreached[m.Inline.Name] = m.finding(catalog.Error, fault, fix)
}
