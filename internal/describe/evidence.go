package describe

import (
	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// withEvidence returns the bundle with whatever the catalog has of its manifests, and says what that is.
func withEvidence(b *catalog.Bundle) (*catalog.Bundle, catalogv1.Evidence) {
	if b.Chart() != nil {
		return b, catalogv1.Evidence_EVIDENCE_CHART
	}
	if len(b.Manifests) > 0 {
		return b, catalogv1.Evidence_EVIDENCE_MANIFESTS
	}
	if abridged, ok := bundle.FromSummary(b); ok {
		return abridged, catalogv1.Evidence_EVIDENCE_SUMMARY
	}
	return b, catalogv1.Evidence_EVIDENCE_NONE
}

// Unknown says what a description cannot tell of its bundle. It is empty if the manifests have been read.
func Unknown(b *catalogv1.Bundle) string {
	switch b.GetEvidence() {
	case catalogv1.Evidence_EVIDENCE_NONE:
		return "Its permissions, webhooks, access to nodes and fields are unknown, and it may use more images. " +
			"Its manifests are in its image, and this catalog has no summary of them. " +
			"chandler plan shows them before anything is installed."
	case catalogv1.Evidence_EVIDENCE_CHART:
		if len(b.GetImages())+len(b.GetPermissions())+len(b.GetProvidedApis()) == 0 {
			return "Its permissions, images, webhooks and access to nodes are unknown, since its default values " +
				"give none, or cannot be rendered. chandler plan shows what your values give."
		}
		return "Its webhooks, access to nodes and fields are unknown, and its permissions and images " +
			"are those of its default values. chandler plan shows what your values give."
	default:
		return ""
	}
}
