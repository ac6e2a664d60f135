package indexbuilder

import (
	"testing"

	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

// If the writer's style changed, nothing else would fail, but every rebuild would be slow.
func TestWhatABuildWritesIsKnownAsGenerated(t *testing.T) {
	dir := t.TempDir()
	must.Do(fbc.WriteDir(t.Context(), dir, catalogtest.Parse("a/stable 1.0.0\nb/stable 1.0.0"), ""))
	if !holdsOnlyGenerated(t.Context(), dir, func(string) bool { return true }) {
		t.Error("a rebuild would have to read it")
	}
}
