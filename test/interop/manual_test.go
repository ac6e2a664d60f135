//go:build interop

package interop

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// The pages that need a cluster are followed in test/e2e.
func TestTheManualsCommands(t *testing.T) {
	// Through a proxy, one registry answers for both hosts that the manual names.
	identity := servertest.NewIdentity(t, "registry.example", "mirror.example")
	registry := registrytest.Start(t, registrytest.Options{Identity: &identity})
	for _, version := range []string{"1.0.0", "1.1.0"} {
		registry.Push("chandler/operator:"+version, registrytest.Image(t, map[string][]byte{"operator": nil}, nil))
	}
	dir := catalogtest.Files{"ca.pem": string(identity.Certificate)}.Write(t, t.TempDir())
	t.Setenv("SSL_CERT_FILE", filepath.Join(dir, "ca.pem"))
	t.Setenv("HTTPS_PROXY", "http://"+proxyLogin+"@"+startProxy(t, registry.Host))
	t.Setenv("no_proxy", "127.0.0.1")
	t.Setenv("NO_PROXY", "127.0.0.1")

	for _, page := range []string{
		"README.md",
		"docs/building.md",
		"docs/releasing.md",
		"docs/charts.md",
		"docs/serving.md",
		"docs/runtimes-and-schedulers.md",
		"docs/node-setup.md",
		"docs/air-gap.md",
	} {
		t.Run(filepath.Base(page), func(t *testing.T) { fixture.FollowManual(t, strings.NewReplacer(), page) })
	}
}

// markdownLink captures a link's file, and its anchor if it has one.
var markdownLink = regexp.MustCompile(`\]\(([^)#]+)#?([^)]*)\)`)

func TestTheManualsLinks(t *testing.T) {
	pages := must.Get(filepath.Glob(fixture.Root(t, "docs", "*.md")))
	pages = append(pages, fixture.Root(t, "README.md"))

	for _, page := range pages {
		text := string(must.Get(os.ReadFile(page)))
		for _, link := range markdownLink.FindAllStringSubmatch(text, -1) {
			target := filepath.Join(filepath.Dir(page), link[1])
			if !linkWorks(target, link[2]) {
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
	heading := "# " + strings.ReplaceAll(anchor, "-", " ") + "\n"
	return strings.Contains(strings.ToLower(string(content)), heading)
}

// A workflow is the part of a GitHub workflow that the manual's has.
type workflow struct {
	Jobs struct {
		Review struct {
			Steps []struct{ Name, Run string }
		}
	}
}

var workflowBlock = regexp.MustCompile("(?ms)^```yaml\n(name: .*?)^```$")

func TestTheManualsWorkflowStopsAReleaseThatStrandsAVersion(t *testing.T) {
	page := must.Get(os.ReadFile(fixture.Root(t, "docs", "releasing.md")))
	var review workflow
	must.Do(yaml.Unmarshal(workflowBlock.FindSubmatch(page)[1], &review))
	var script strings.Builder
	for _, step := range review.Jobs.Review.Steps {
		if step.Name != "Install Chandler" {
			script.WriteString(step.Run + "\n")
		}
	}

	checkout := t.TempDir()
	run := func(script, temp string) (string, error) {
		command := exec.Command("bash", "-ec", script)
		command.Dir = checkout
		command.Env = append(os.Environ(),
			"PATH="+filepath.Dir(fixture.Chandler(t))+":"+os.Getenv("PATH"),
			"EXAMPLES="+fixture.Root(t, "examples"),
			"RUNNER_TEMP="+temp,
			"GITHUB_STEP_SUMMARY="+filepath.Join(temp, "summary"),
			"GITHUB_BASE_REF=main",
		)
		output, err := command.CombinedOutput()
		return string(output), err
	}
	must.Get(run(`chandler build "$EXAMPLES/bundles" --fbc catalog
		git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm base
		git update-ref refs/remotes/origin/main HEAD
		chandler build catalog "$EXAMPLES/next" --fbc catalog`, ""))

	temp := t.TempDir()
	output, err := run(script.String(), temp)
	if err != nil || !strings.Contains(output, "::warning title=permissions,file=catalog/greeter/") {
		t.Errorf("a good release got %v:\n%s", err, output)
	}
	if summary := must.Get(os.ReadFile(filepath.Join(temp, "summary"))); !bytes.Contains(summary, []byte("gains")) {
		t.Errorf("the summary is:\n%s", summary)
	}

	must.Get(run("chandler remove catalog gvisor --force", ""))
	output, err = run(script.String(), t.TempDir())
	if err == nil || !strings.Contains(output, "title=stranded") {
		t.Errorf("a release that strands a version got %v:\n%s", err, output)
	}
}
