package bundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
)

// SameContent compares bundles by what they say. It ignores deprecations, which belong
// to the catalog, summaries, repairs, and the order and spelling in which opm and Chandler differ.
func SameContent(a, b *catalog.Bundle) bool {
	first := *a
	first.Deprecation = b.Deprecation
	return first.Digest() == b.Digest() || contentDigest(*a) == contentDigest(*b)
}

func contentDigest(original catalog.Bundle) string {
	original.Deprecation = ""
	original.Metadata = withoutSummary(original.Metadata)
	alone := catalog.Catalog{Packages: []*catalog.Package{{Bundles: []*catalog.Bundle{&original}}}}
	repaired, _ := alone.Repair()
	// Repair has copied the properties and the related images.
	b := repaired.Packages[0].Bundles[0]

	b.Properties = SortedAndDistinct(b.Properties)
	slices.SortFunc(b.RelatedImages, func(x, y catalog.RelatedImage) int {
		return cmp.Or(cmp.Compare(x.Image, y.Image), cmp.Compare(x.Name, y.Name))
	})

	b.Manifests = slices.Clone(b.Manifests)
	for i, m := range b.Manifests {
		b.Manifests[i].Sum = canonicalSum(m)
	}
	slices.SortFunc(b.Manifests, func(x, y catalog.Manifest) int { return bytes.Compare(x.Sum[:], y.Sum[:]) })
	return b.Digest()
}

// canonicalSum gives a manifest that cannot be read its own sum, so that it equals only itself.
func canonicalSum(m catalog.Manifest) [sha256.Size]byte {
	data, err := m.JSON()
	if err != nil {
		return m.Sum
	}
	canonical, err := catalog.CanonicalJSON(data)
	if err != nil {
		return m.Sum
	}
	return sha256.Sum256(canonical)
}
