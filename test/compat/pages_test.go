//go:build compat

package compat

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// The release stored less about each package. What its file lacks is worked out, or said to be unknown.
func TestPagesOfAReleasedCatalog(t *testing.T) {
	t.Parallel()
	inline := serveHTTP(t, fixture.Chandler(t), releasedDB(t))
	published := serveHTTP(t, fixture.Chandler(t),
		releasedDB(t, "--bundle-image", "registry.example/{{.Package}}:v{{.Version}}"))

	for address, want := range map[string]string{
		inline + "/packages/greeter":                          "failure policy Fail",
		inline + "/packages/greeter?api=Greeting":             "spec.name",
		inline + "/packages/greeter?from=1.0.0":               "operator:1.1.0",
		inline + "/packages/crun":                             `href="task-runner"`,
		published + "/packages/greeter":                       "are unknown",
		published + "/?query=greetings.examples.chandler.dev": "provides Greeting",
	} {
		response, err := http.Get(address)
		must.Do(err)
		page := string(must.Get(io.ReadAll(response.Body)))
		response.Body.Close()
		if !strings.Contains(page, want) {
			t.Errorf("%s: want %q in:\n%s", address, want, page)
		}
	}
}
