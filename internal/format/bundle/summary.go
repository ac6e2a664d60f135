package bundle

import (
	"bytes"
	"slices"

	json "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// summaryKey is the member of olm.csv.metadata that holds a bundle's abridged manifests. opm keeps a member
// that it does not know, and serves none of it. A property of its own would go to OLM with every listing.
const summaryKey = "chandlerSummary"

// maxSummarySize bounds the work that a catalog can ask of whoever shows a bundle.
const maxSummarySize = 16 << 20

// A storedSummary is a [summaryList], compressed, since it would otherwise be most of a catalog.
type storedSummary struct {
	Size int    `json:"size"`
	Zstd []byte `json:"zstd"`
}

type summaryList struct {
	Kind  string           `json:"kind"`
	Items []jsontext.Value `json:"items"`
}

// withSummary returns canonical metadata with that summary, in place of any that it had. Nil stands for none.
func withSummary(metadata []byte, summary *storedSummary) ([]byte, error) {
	var members map[string]jsontext.Value
	if err := json.Unmarshal(metadata, &members, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, err
	}
	delete(members, summaryKey)
	if summary != nil && members != nil {
		value, err := json.Marshal(summary)
		if err != nil {
			return nil, err
		}
		members[summaryKey] = value
	}

	data, err := json.Marshal(members, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	canonical, err := catalog.CanonicalJSON(data)
	// Copying drops the spare capacity, which would stay allocated.
	return slices.Clone(canonical), err
}

// withoutSummary returns metadata as opm would have written it. What cannot be read stays as it is.
func withoutSummary(metadata []byte) []byte {
	if !bytes.Contains(metadata, []byte(summaryKey)) {
		return metadata
	}
	stripped, err := withSummary(metadata, nil)
	if err != nil {
		return metadata
	}
	return stripped
}

// storeSummary returns nil for objects that are too large to be read back.
func storeSummary(objects []jsontext.Value) (*storedSummary, error) {
	data, err := json.Marshal(summaryList{Kind: "List", Items: objects}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, err
	}
	if len(data) > maxSummarySize {
		return nil, nil
	}
	list, err := catalog.NewManifest(data)
	if err != nil {
		return nil, err
	}
	return &storedSummary{Size: list.Size, Zstd: list.Compressed}, nil
}

// summaryOf is zero if the bundle has none that can be read.
func summaryOf(b *catalog.Bundle) storedSummary {
	var metadata struct {
		Summary storedSummary `json:"chandlerSummary"`
	}
	if err := json.Unmarshal(b.Metadata, &metadata, jsontext.AllowInvalidUTF8(true)); err != nil {
		return storedSummary{}
	}
	return metadata.Summary
}

// HasNewSummary reports whether the later bundle has a summary, which the earlier one lacks or has otherwise.
func HasNewSummary(earlier, later *catalog.Bundle) bool {
	summary := summaryOf(later).Zstd
	return summary != nil && !bytes.Equal(summary, summaryOf(earlier).Zstd)
}

// FromSummary returns a copy of a published bundle with the abridged manifests of its summary. They are
// for showing, and must never be applied. ok is false if the bundle has no summary that can be read.
func FromSummary(b *catalog.Bundle) (abridged *catalog.Bundle, ok bool) {
	summary := summaryOf(b)
	if summary.Zstd == nil || summary.Size > maxSummarySize {
		return nil, false
	}
	data, err := catalog.Manifest{Size: summary.Size, Compressed: summary.Zstd}.JSON()
	if err != nil {
		return nil, false
	}
	var list summaryList
	if err := json.Unmarshal(data, &list, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, false
	}
	abridged, err = withObjects(b, list.Items)
	return abridged, err == nil
}

// Abridge returns a copy of an inline bundle with only what its summary would have.
func Abridge(inline *catalog.Bundle) (*catalog.Bundle, error) {
	objects, err := new(Publisher).abridge(inline)
	if err != nil {
		return nil, err
	}
	return withObjects(inline, objects)
}

func withObjects(b *catalog.Bundle, objects []jsontext.Value) (*catalog.Bundle, error) {
	copied := *b
	copied.Manifests = nil
	for _, object := range objects {
		m, err := catalog.NewManifest(object)
		if err != nil {
			return nil, err
		}
		copied.Manifests = append(copied.Manifests, m)
	}
	return &copied, nil
}
