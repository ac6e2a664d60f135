//go:build interop || corpus

// Package browser drives Chromium from tests, as a person would. Every failure ends the test.
package browser

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A Screen is a size of window, and a colour scheme.
type Screen struct {
	Device, Scheme string
	Width, Height  int64
}

// Screens returns a desktop in light colours and a phone in dark ones, or with FULL=1 each in both.
func Screens() []Screen {
	screens := []Screen{{"desktop", "light", 1280, 800}, {"phone", "dark", 375, 700}}
	if fixture.Full() {
		screens = append(screens, Screen{"desktop", "dark", 1280, 800}, Screen{"phone", "light", 375, 700})
	}
	return screens
}

func (s Screen) String() string { return s.Device + "-" + s.Scheme }

// A Tab is one of a browser that can reach only loopback.
type Tab struct {
	*testing.T
	// Ctx is for running chromedp's actions.
	Ctx    context.Context
	screen Screen
}

// Serve runs chandler serve on some sources, and returns the address of its pages.
func Serve(t *testing.T, sources ...string) string {
	_, address := fixture.FreePort()
	fixture.Serve(t, append(sources, "--http", address, "--cache-dir", "")...)
	fixture.AwaitListener(t, address)
	return "http://" + address
}

// Start starts a browser, which ends with the test.
func Start(t *testing.T) Tab {
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("disable-quic", true),
		chromedp.WSURLReadTimeout(time.Minute),
	)
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 15*time.Minute)
	t.Cleanup(cancel)
	allocator, quit := chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(quit)
	ctx, closeTab := chromedp.NewContext(allocator)
	t.Cleanup(closeTab)

	tab := Tab{T: t, Ctx: ctx}
	tab.Do(chromedp.Navigate("about:blank"))
	return tab
}

// OnEachScreen runs a scenario as a subtest, once for each of the [Screens].
func (tab Tab) OnEachScreen(name string, scenario func(Tab)) {
	for _, screen := range Screens() {
		tab.Run(name+"/"+screen.String(), func(t *testing.T) {
			on := Tab{T: t, Ctx: tab.Ctx, screen: screen}
			on.Do(chromedp.EmulateViewport(screen.Width, screen.Height))
			scheme := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: screen.Scheme}}
			media := emulation.SetEmulatedMediaParams{Features: scheme}
			_, err := chromedp.Call(on.Ctx, emulation.SetEmulatedMedia, media)
			on.check(err)
			scenario(on)
		})
	}
}

func (tab Tab) check(err error) {
	tab.Helper()
	if err != nil {
		tab.Fatal(err)
	}
}

// Do runs some actions.
func (tab Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	tab.Helper()
	tab.check(chromedp.Do(tab.Ctx, actions...))
}

// Evaluate runs some script, which is a format if there are arguments, and waits for its result.
func Evaluate[T any](tab Tab, script string, args ...any) T {
	tab.Helper()
	if args != nil {
		script = fmt.Sprintf(script, args...)
	}
	result, err := chromedp.Run(tab.Ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	tab.check(err)
	return result
}

// navigate does something that leads to another page, and returns that page's status.
func (tab Tab) navigate(action chromedp.Action[chromedp.Void]) int {
	tab.Helper()
	response, err := chromedp.RunResponse(tab.Ctx, action)
	tab.check(err)
	return int(response.Status)
}

// Open goes to an address, and returns the status of the page that it ends at.
func (tab Tab) Open(url string) int {
	tab.Helper()
	return tab.navigate(chromedp.Navigate(url))
}

// Address returns the page's path and query.
func (tab Tab) Address() string { return Evaluate[string](tab, "location.pathname + location.search") }

// find gives the first visible element that a selector matches and that has some text.
const find = `[...document.querySelectorAll(%q)].find(e => e.checkVisibility() && e.textContent.includes(%q))`

// click returns the action that clicks an element, once that is in sight. chromedp's own would wait for a missing one.
func (tab Tab) click(selector, text string) chromedp.Action[chromedp.Void] {
	tab.Helper()
	point := Evaluate[[]float64](tab, `(e => {
		e?.scrollIntoView({block: "center", inline: "center"});
		const box = e?.getClientRects()[0];
		return box ? [box.x + box.width / 2, box.y + box.height / 2] : [];
	})(`+find+`)`, selector, text)
	if len(point) == 0 {
		tab.Fatalf("%s has no %s with %q", tab.Address(), selector, text)
	}
	return chromedp.MouseClickXY(point[0], point[1])
}

// Click clicks the first visible element that a selector matches and that has some text.
func (tab Tab) Click(selector, text string) {
	tab.Helper()
	tab.Do(tab.click(selector, text))
}

// Follow is [Tab.Click] for what leads to another page, which has to exist.
func (tab Tab) Follow(selector, text string) {
	tab.Helper()
	if status := tab.navigate(tab.click(selector, text)); status != 200 {
		tab.Fatalf("%s has the status %d", tab.Address(), status)
	}
}

// Search types a query from the keyboard, in place of the last one.
func (tab Tab) Search(query string) {
	tab.Helper()
	tab.Do(chromedp.KeyEvent("/"))
	Evaluate[bool](tab, "document.activeElement.select(), true")
	tab.navigate(chromedp.KeyEvent(query + kb.Enter))
}

// Texts returns the visible text of each element that a selector matches, with its spaces collapsed.
func (tab Tab) Texts(selector string) []string {
	tab.Helper()
	return Evaluate[[]string](tab, `[...document.querySelectorAll(%q)]
		.filter(e => e.checkVisibility()).map(e => e.innerText.replace(/\s+/g, " ").trim())`, selector)
}

// Expect checks that the first visible element that a selector matches has each of some texts.
func (tab Tab) Expect(selector string, wants ...string) {
	tab.Helper()
	texts := tab.Texts(selector)
	if len(texts) == 0 {
		tab.Fatalf("%s shows no %s", tab.Address(), selector)
	}
	for _, want := range wants {
		if !strings.Contains(texts[0], want) {
			tab.Errorf("%s: want %q in %s, which says: %.1500s", tab.Address(), want, selector, texts[0])
		}
	}
}

// Copy clicks the first visible Copy button inside an element, and returns what pasting then gives.
func (tab Tab) Copy(selector string) string {
	tab.Helper()
	button := selector + " [data-copies]"
	tab.Click(button, "")
	_, err := chromedp.Run(tab.Ctx, chromedp.Poll[bool]("!!"+fmt.Sprintf(find, button, "Copied")))
	tab.check(err)

	Evaluate[bool](tab, `document.body.appendChild(document.createElement("textarea")).focus(), true`)
	tab.Do(chromedp.KeyEvent(kb.Insert, chromedp.KeyModifiers(kb.ModifierShift)))
	return Evaluate[string](tab, `(area => (area.remove(), area.value))(document.querySelector("textarea"))`)
}
