package store

import (
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"unicode"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// A Column is a part of a package's text that is searched.
type Column int

// The columns of the search table, in order.
const (
	InName Column = iota
	InTitle
	InKeywords
	InAPIs
	InSynopsis
	InDescription
)

// searchWeights says how much a match counts in each column.
var searchWeights = [...]float64{InName: 8, InTitle: 6, InKeywords: 4, InAPIs: 2, InSynopsis: 3, InDescription: 1}

// A searchText is one package's row of the search table.
type searchText struct {
	name, title, keywords, apis, synopsis, description string
}

func newSearchText(head *catalogv1.Bundle) searchText {
	keywords := slices.Concat(head.GetKeywords(), head.GetCategories())
	for _, kind := range head.GetKinds() {
		keywords = append(keywords, describe.KindName(kind))
	}
	keywords = append(keywords, head.GetProvider())

	var apis []string
	for _, api := range head.GetProvidedApis() {
		apis = append(apis, api.GetKind(), api.GetGroup())
	}
	for _, class := range head.GetRuntimeClasses() {
		apis = append(apis, class.GetName(), class.GetHandler())
	}
	for _, profile := range head.GetScheduler().GetProfiles() {
		apis = append(apis, profile.GetName())
	}

	return searchText{
		name:        head.GetPackage(),
		title:       head.GetDisplayName(),
		keywords:    strings.Join(keywords, " "),
		apis:        strings.Join(apis, " "),
		synopsis:    head.GetSynopsis(),
		description: head.GetDescription(),
	}
}

// Words splits a query as the index splits text. Nothing else of a query reaches SQLite.
func Words(query string) []string {
	isSeparator := func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsNumber(r) }
	return strings.FieldsFunc(strings.ToLower(query), isSeparator)
}

// A Hit is a package that has every word of a search.
type Hit struct {
	// Position is that of its summary in [DB.Summaries].
	Position int
	// Score is higher for a better match.
	Score float64
	// Columns says, for each word, where it counts the most.
	Columns []Column
}

// Search returns the packages whose text has a word that begins with each of some [Words].
func (db *DB) Search(words []string) ([]Hit, error) {
	summaries, err := db.Summaries()
	if err != nil || len(words) == 0 {
		return nil, err
	}

	const statement = "SELECT docid, matchinfo(search, 'y') FROM search WHERE search MATCH ?"
	allPrefixes := `"` + strings.Join(words, `*" "`) + `*"`
	var hits []Hit
	err = db.query(statement, []string{allPrefixes}, func(row values) error {
		id := column[int64](row, 0)
		if id < 0 || id >= int64(len(summaries)) {
			return errors.New("the search index names no package")
		}
		hits = append(hits, newHit(int(id), column[[]byte](row, 1)))
		return nil
	})
	return hits, err
}

// newHit weighs SQLite's matchinfo, which has a count of hits for each word in each column.
func newHit(position int, matchInfo []byte) Hit {
	const countSize = 4
	hit := Hit{Position: position}
	for ofWord := range slices.Chunk(matchInfo, countSize*len(searchWeights)) {
		best := InDescription
		for i := range len(ofWord) / countSize {
			count := float64(binary.NativeEndian.Uint32(ofWord[i*countSize:]))
			// Repeats count for less and less, so a long description cannot outweigh a name.
			hit.Score += searchWeights[i] * count / (count + 1)
			if count > 0 && searchWeights[i] > searchWeights[best] {
				best = Column(i)
			}
		}
		hit.Columns = append(hit.Columns, best)
	}
	return hit
}
