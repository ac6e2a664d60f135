// Package search finds and ranks a catalog's packages, and says why each was found.
//
// The providers of a kind that the query names come first. Then come the package of that
// name, the providers of what kubectl knows by it, the packages whose text has the
// words, and those whose name has them in other spelling.
package search

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/chandler-dev/chandler/internal/format/store"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A Searcher answers for one catalog. It is safe for concurrent use.
type Searcher struct {
	db       *store.DB
	packages []*entry
	// apis has what the packages provide, under each of its names in lower case.
	apis map[string][]provision
	// vocabulary is made when a search first finds nothing.
	vocabulary func() vocabulary
}

// An entry is a package, with the forms of it that are searched.
type entry struct {
	summary *catalogv1.PackageSummary
	kinds   []*catalogv1.KindRecord
	// name and title have only letters and digits, in lower case.
	name, title string
}

// New reads what it needs of a catalog.
func New(db *store.DB) (*Searcher, error) {
	summaries, err := db.Summaries()
	if err != nil {
		return nil, err
	}
	s := &Searcher{db: db, apis: map[string][]provision{}}
	for _, summary := range summaries {
		e := &entry{summary: summary, name: squash(summary.GetName()), title: squash(summary.GetDisplayName())}
		e.kinds, err = db.Kinds(summary.GetName())
		if err != nil {
			return nil, err
		}
		s.packages = append(s.packages, e)
		s.addProvisions(e)
	}
	s.vocabulary = sync.OnceValue(s.readVocabulary)
	return s, nil
}

func squash(text string) string { return strings.Join(store.Words(text), "") }

// Found is the answer to a search.
type Found struct {
	// Results has the best first.
	Results []*Result
	// Suggestion is set if nothing matched the query as it was typed. The results are then for this.
	Suggestion string
	// Categories and Kinds count what each would give, with the other filters.
	Categories []*catalogv1.CategoryCount
	Kinds      []*catalogv1.KindCount
}

// Search applies a request's query and filters. It ignores the fields about pages.
func (s *Searcher) Search(request *catalogv1.ListPackagesRequest) (Found, error) {
	query := strings.TrimSpace(request.GetQuery())
	results, err := s.rank(query)
	if err != nil {
		return Found{}, err
	}

	var found Found
	if len(results) == 0 {
		found.Suggestion, results, err = s.respell(query)
		if err != nil {
			return Found{}, err
		}
	}
	if api := strings.TrimSpace(request.GetApi()); api != "" {
		results = s.keepProviders(results, api)
	}
	found.filter(results, request)
	return found, nil
}

// A tier is how well a package answers a query as a whole. A lower one is better.
type tier int

const (
	headHasKindAsTyped tier = iota
	hasKindAsTyped
	headHasKind
	hasKind
	isNamed
	headHasAPI
	hasAPI
	hasWords
	hasSimilarName
	isListed
)

// rank returns the packages that match, best first. A blank query matches them all.
func (s *Searcher) rank(query string) ([]*Result, error) {
	words := store.Words(query)
	hits, err := s.db.Search(words)
	if err != nil {
		return nil, err
	}
	hitOf := map[*entry]store.Hit{}
	for _, hit := range hits {
		hitOf[s.packages[hit.Position]] = hit
	}
	provided := s.providers(query)
	squashed := strings.Join(words, "")

	var results []*Result
	for _, e := range s.packages {
		hit, isHit := hitOf[e]
		best, provides := provided[e]
		r := Result{entry: e, Summary: e.summary, words: words, hit: hit}
		switch {
		case query == "":
			r.tier = isListed
		case provides && best.tierFor(query) < isNamed:
			r.tier, r.provision = best.tierFor(query), &best
		case e.hasName(squashed):
			r.tier = isNamed
		case provides:
			r.tier, r.provision = best.tierFor(query), &best
		case isHit:
			r.tier = hasWords
		case e.resembles(squashed):
			r.tier = hasSimilarName
		default:
			continue
		}
		results = append(results, new(r))
	}
	slices.SortStableFunc(results, func(a, b *Result) int {
		return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(b.hit.Score, a.hit.Score))
	})
	return results, nil
}

// hasName reports whether a text is the package's name, with or without "operator" at the end of either.
func (e *entry) hasName(squashed string) bool {
	if squashed == "" {
		return false
	}
	return e.name == squashed || e.name == squashed+"operator" || e.name+"operator" == squashed
}

// resembles reports whether a name has some text, apart from its separators, as cert-manager has "certmanager".
func (e *entry) resembles(squashed string) bool {
	// Anything shorter is found inside too many names.
	const minLength = 5
	return len(squashed) >= minLength && (strings.Contains(e.name, squashed) || strings.Contains(e.title, squashed))
}
