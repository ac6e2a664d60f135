package search

import (
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// A vocabulary is what a query may be a misspelling of.
type vocabulary struct{ names, kinds, words *spelling.Dictionary }

func (s *Searcher) readVocabulary() vocabulary {
	names := sets.New[string]()
	kinds := sets.New[string]()
	words := sets.New[string]()
	for _, e := range s.packages {
		name := e.summary.GetName()
		names.Insert(name, strings.TrimSuffix(name, "-operator"))
		for _, kind := range e.kinds {
			kinds.Insert(kind.GetKind(), kind.GetGroup(), kind.GetPlural()+"."+kind.GetGroup())
		}
		for _, text := range append([]string{name, e.summary.GetDisplayName()}, e.summary.GetKeywords()...) {
			words.Insert(store.Words(text)...)
		}
	}
	return vocabulary{
		names: spelling.NewDictionary(names.UnsortedList()),
		kinds: spelling.NewDictionary(kinds.UnsortedList()),
		words: spelling.NewDictionary(words.UnsortedList()),
	}
}

// respell returns a query near to one that found nothing, and what that finds. Both are empty if there is none.
func (s *Searcher) respell(query string) (string, []*Result, error) {
	known := s.vocabulary()
	ofWords, err := s.respellWords(store.Words(query))
	if err != nil {
		return "", nil, err
	}
	name, _ := known.names.Nearest(query)
	kind, _ := known.kinds.Nearest(query)

	// The nearest goes first. Among equals, a package's name does.
	for _, candidate := range spelling.ByNearness(query, name, ofWords, kind) {
		results, err := s.rank(candidate)
		if err != nil || len(results) > 0 {
			return candidate, results, err
		}
	}
	return "", nil, nil
}

// respellWords replaces each word that no package has with the nearest that one does.
func (s *Searcher) respellWords(words []string) (string, error) {
	// Each word costs a search, and more than a few are no slip of the hand.
	const maxWords = 4
	if len(words) > maxWords {
		return "", nil
	}
	for i, word := range words {
		hits, err := s.db.Search([]string{word})
		if err != nil {
			return "", err
		}
		if len(hits) > 0 {
			continue
		}
		nearest, ok := s.vocabulary().words.Nearest(word)
		if !ok {
			return "", nil
		}
		words[i] = nearest
	}
	return strings.Join(words, " "), nil
}
