package indexbuilder

import (
	"strings"
	"testing"
)

func TestAnAnchorCarriesNoChangeOfSettings(t *testing.T) {
	const (
		existing = "kind: CatalogSource\nmetadata: {name: a}\nspec:\n  image: &i old\n  displayName: *i\n"
		content  = "kind: CatalogSource\nmetadata: {name: a}\nspec: {image: new}\n"
	)
	merged, err := mergeObjects("catalogsource.yaml", existing, content)
	if err == nil && !strings.Contains(merged, "displayName: old") {
		t.Errorf("got\n%s", merged)
	}
}
