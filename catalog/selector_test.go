package catalog_test

import (
	"testing"

	"github.com/chandler-dev/chandler/catalog"
)

// A selector means the same once it has been printed and read again.
func FuzzParseSelector(f *testing.F) {
	f.Add("widget")
	f.Add("widget/stable@>=1.2 <2")
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := catalog.ParseSelector(text)
		if err != nil {
			return
		}
		again, err := catalog.ParseSelector(selector.String())
		if err != nil || again != selector {
			t.Fatalf("%q is read as %#v, and then as %#v: %v", text, selector, again, err)
		}
	})
}
