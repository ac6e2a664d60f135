package search

import (
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A Result is one package that a search found.
type Result struct {
	Summary *catalogv1.PackageSummary

	entry *entry
	tier  tier
	// hit is zero unless the package's text has the words.
	hit   store.Hit
	words []string
	// provision is set if the search named an API.
	provision *provision
}

// Match says why the package was found. It is nil if nothing was searched for.
func (r *Result) Match() *catalogv1.Match {
	match := &catalogv1.Match{Package: r.Summary.GetName()}
	switch {
	case r.provision != nil:
		kind := r.provision.kind
		match.Text = provides(kind)
		if kind.GetBundle() != "" {
			match.Bundle = kind.GetBundle()
			match.Text += " in version " + kind.GetBundleVersion()
		}
	case r.tier == isListed:
		return nil
	case r.tier == hasWords:
		match.Text = r.whereWordsAre()
	default:
		match.Text = inName
	}
	return match
}

const inName = "matches its name"

func provides(kind *catalogv1.KindRecord) string {
	return fmt.Sprintf("provides %s (%s)", kind.GetKind(), kind.GetGroup())
}

func (r *Result) whereWordsAre() string {
	var places []string
	// SQLite may split a word that is one here, and so give more columns.
	for i, column := range r.hit.Columns[:min(len(r.hit.Columns), len(r.words))] {
		if place := r.place(r.words[i], column); !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return strings.Join(places, "; ")
}

// place words where in a column a word was found.
func (r *Result) place(word string, column store.Column) string {
	hasWord := func(text string) bool {
		return slices.ContainsFunc(store.Words(text), func(w string) bool { return strings.HasPrefix(w, word) })
	}
	switch column {
	case store.InName, store.InTitle:
		return inName
	case store.InKeywords:
		return r.label(hasWord)
	case store.InAPIs:
		for _, kind := range r.entry.kinds {
			if kind.GetBundle() == "" && (hasWord(kind.GetKind()) || hasWord(kind.GetGroup())) {
				return provides(kind)
			}
		}
		return "matches what it provides"
	default:
		return "mentions " + word + " in its description"
	}
}

// label finds the keyword, category or provider that matched.
func (r *Result) label(matches func(string) bool) string {
	if i := slices.IndexFunc(r.Summary.GetKeywords(), matches); i >= 0 {
		return "has the keyword " + r.Summary.GetKeywords()[i]
	}
	if i := slices.IndexFunc(r.Summary.GetCategories(), matches); i >= 0 {
		return "is in the category " + r.Summary.GetCategories()[i]
	}
	if matches(r.Summary.GetProvider()) {
		return "is by " + r.Summary.GetProvider()
	}
	if kinds := wire.Map(r.Summary.GetKinds(), describe.KindName); slices.ContainsFunc(kinds, matches) {
		return "is of the kind " + strings.Join(kinds, " and ")
	}
	// SQLite finds a word that differs in its accents too.
	return "matches its keywords"
}
