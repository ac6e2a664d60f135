//go:build corpus

package corpus

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// TestAReleaseChangesOnlyItsLines releases each package's head into a catalog of its other versions,
// which is YAML with comments. A package of one version gets a channel instead.
func TestAReleaseChangesOnlyItsLines(t *testing.T) {
	t.Parallel()
	for i, p := range must.Get(sqlite.Read(t.Context(), fixture.PublishedDB(t))).Packages {
		if !fixture.Full() && i%10 != 0 {
			continue
		}
		t.Run(p.Name, func(t *testing.T) {
			t.Parallel()
			after := catalog.New([]*catalog.Package{p})
			head := catalog.Selector{Package: p.Name, Versions: p.Head().Version.String()}
			before, _, err := after.Remove(head)
			if err != nil || len(before.Packages) == 0 {
				before = after
				after = must.Get(before.Promote(head, "released"))
			}
			expectLeastChange(t, before, after)
		})
	}
}

func asYAML(c *catalog.Catalog) string {
	var text bytes.Buffer
	must.Do(fbc.Write(&text, c, fbc.YAML))
	return text.String()
}

// withComments puts one above and one beside each key at the margin that has a short, plain value.
func withComments(text string) string {
	var commented strings.Builder
	number := 0
	for line := range strings.Lines(text) {
		key, _, _ := strings.Cut(line, ":")
		if key == "name" || key == "defaultChannel" || key == "schema" {
			number++
			line = fmt.Sprintf("# Above %d.\n%s # Beside %[1]d.\n", number, strings.TrimSuffix(line, "\n"))
		}
		commented.WriteString(line)
	}
	return commented.String()
}

// surplus returns the lines that one text has more often than another.
func surplus(text, other string) []string {
	counts := map[string]int{}
	for line := range strings.Lines(other) {
		counts[line]++
	}
	var lines []string
	for line := range strings.Lines(text) {
		counts[line]--
		if counts[line] < 0 {
			lines = append(lines, line)
		}
	}
	return lines
}

func expectLeastChange(t *testing.T, before, after *catalog.Catalog) {
	plain := asYAML(before)
	commented := withComments(plain)
	dir := catalogtest.Files{"catalog/index.yaml": commented, "source.yaml": asYAML(after)}.Write(t, t.TempDir())
	release := func() string {
		result := must.Get(indexbuilder.Load(t.Context(), []string{dir + "/source.yaml"}, indexbuilder.Options{}))
		outputs := indexbuilder.Outputs{FBC: dir + "/catalog"}
		must.Get(indexbuilder.Write(t.Context(), result, outputs, indexbuilder.Options{}))
		return string(must.Get(os.ReadFile(dir + "/catalog/index.yaml")))
	}

	released := release()
	if got, _ := fbc.Parse("index.yaml", []byte(released)); got.Digest() != after.Digest() {
		t.Fatalf("it now differs by %v", catalog.Diff(got, after).Changes)
	}
	// No way of writing the release could keep a line that the new catalog, written afresh, does not have.
	mustGo := surplus(plain, asYAML(after))
	gone := surplus(commented, released)
	if len(gone) > len(mustGo) {
		t.Errorf("these lines have gone: %q\nand only these had to: %q", gone, mustGo)
	}
	// A release may take a skip over from the last head, and then its line has to move.
	mustMove := !isSubsequence(without(plain, mustGo), asYAML(after))
	if !mustMove && !isSubsequence(without(commented, gone), released) {
		t.Error("lines that stay have changed their order")
	}
	if strings.Count(released, "# Above") < strings.Count(commented, "# Above") ||
		strings.Count(released, "# Beside") < strings.Count(commented, "# Beside") {
		t.Error("a comment has gone")
	}
	if release() != released {
		t.Error("the same release changed it again")
	}
}

// without returns the lines of a text, but for all that equal one of some.
func without(text string, lines []string) []string {
	return slices.DeleteFunc(slices.Collect(strings.Lines(text)), func(line string) bool {
		return slices.Contains(lines, line)
	})
}

func isSubsequence(lines []string, text string) bool {
	for line := range strings.Lines(text) {
		if len(lines) > 0 && line == lines[0] {
			lines = lines[1:]
		}
	}
	return len(lines) == 0
}
