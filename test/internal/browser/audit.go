//go:build interop || corpus

package browser

import (
	"flag"
	"os"
	"path/filepath"

	"github.com/chromedp/chromedp"
)

var screenshotDir = flag.String("screenshots", "", "save a picture of each page that is audited to this directory")

// runAxe lists what breaks WCAG 2.2 at level AA, or axe's own best practices.
const runAxe = `axe.run({
	runOnly: ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"],
	resultTypes: ["violations"],
}).then(result => result.violations.map(v =>
	v.id + ", " + v.nodes.length + " times, as in " + v.nodes[0].html + ": " + v.nodes[0].failureSummary))`

// Audit checks that the page fits the screen's width, and that axe-core finds no barrier in it.
// name is for its screenshot.
func (tab Tab) Audit(name string) {
	tab.Helper()
	if width := Evaluate[int64](tab, "document.documentElement.scrollWidth"); width > tab.screen.Width {
		tab.Errorf("%s is %d pixels wide", tab.Address(), width)
	}
	for _, barrier := range tab.Barriers() {
		tab.Errorf("%s: %s", tab.Address(), barrier)
	}

	if *screenshotDir != "" {
		picture, err := chromedp.Run(tab.Ctx, chromedp.FullScreenshot(100))
		tab.check(err)
		tab.check(os.WriteFile(filepath.Join(*screenshotDir, name+"-"+tab.screen.String()+".png"), picture, 0o600))
	}
}

// Barriers returns what axe-core finds in the page.
func (tab Tab) Barriers() []string {
	tab.Helper()
	axe, err := os.ReadFile(os.Getenv("CHANDLER_AXE"))
	if err != nil {
		tab.Fatalf("reading $CHANDLER_AXE: %v; run .ci/install, and then the tests through make", err)
	}
	Evaluate[bool](tab, string(axe)+"; scrollTo(0, 0); true")
	return Evaluate[[]string](tab, runAxe)
}
