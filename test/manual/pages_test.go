package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func allPages(t *testing.T) []string { return append(filesIn(t, "docs", ".md"), "README.md") }

func readFile(t *testing.T, name string) string {
	return string(must.Get(os.ReadFile(fixture.Root(t, name))))
}

func TestEveryCommandIsRun(t *testing.T) {
	followed := followedParts(t)
	targets := testedTargets(t)
	for _, page := range allPages(t) {
		for _, block := range fixture.ReadBlocks(t, page) {
			isFollowed := slices.ContainsFunc(followed, block.IsIn)
			for _, step := range block.Steps() {
				target, isMake := step.MakeTarget()
				switch {
				case isMake && !slices.Contains(targets, target):
					t.Errorf("%s: .ci/run does not run %q", page, step.Command)
				case !isMake && !isFollowed:
					t.Errorf("no test runs %q; pass %q to a fixture.Reader", step.Command, page+"#"+block.Section)
				}
			}
		}
	}
}

// followedParts returns the pages and sections that the tests give to Follow, or to a helper that is named after it.
func followedParts(t *testing.T) []string {
	var parts []string
	for _, name := range filesIn(t, "test", "_test.go") {
		for _, c := range callsIn(parseFile(t, name)) {
			if strings.HasPrefix(strings.ToLower(c.name), "follow") {
				parts = append(parts, stringsIn(c.Args...)...)
			}
		}
	}
	return parts
}

var stepOfCI = regexp.MustCompile(`(?m)^step make (\S+)`)

// testedTargets returns the targets of make that a page may show.
func testedTargets(t *testing.T) []string {
	// TestDemo runs the program of the first, and the second is itself a run of go test.
	targets := []string{"demo", "bench"}
	for _, step := range stepOfCI.FindAllStringSubmatch(readFile(t, ".ci/run"), -1) {
		targets = append(targets, step[1])
	}
	return targets
}

// markdownLink captures a link's file, which is empty for the same page, and its anchor if it has one.
var markdownLink = regexp.MustCompile(`\]\(([^)#]*)#?([^)]*)\)`)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range allPages(t) {
		for _, link := range markdownLink.FindAllStringSubmatch(readFile(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if !linkWorks(fixture.Root(t, target), link[2]) {
				t.Errorf("%s: %s leads nowhere", page, link[0])
			}
		}
	}
}

func linkWorks(file, anchor string) bool {
	content, err := os.ReadFile(file)
	if err != nil {
		return false
	}
	if anchor == "" {
		return true
	}
	for line := range strings.Lines(string(content)) {
		if fixture.Anchor(line) == anchor {
			return true
		}
	}
	return false
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := readFile(t, "README.md")
	for _, page := range filesIn(t, "docs", ".md") {
		if !strings.Contains(readme, "]("+page+")") {
			t.Errorf("README.md has no link to %s", page)
		}
	}
}
