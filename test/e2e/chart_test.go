//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"strings"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// signpostAt returns a copy of the example chart with another version.
func (c cluster) signpostAt(version string) string {
	dir := c.TempDir()
	c.Check(os.CopyFS(dir, os.DirFS(c.example("charts", "signpost"))))
	metadata := string(must.Get(os.ReadFile(dir + "/Chart.yaml")))
	metadata = strings.Replace(metadata, "\nversion: 1.0.0", "\nversion: "+version, 1)
	return catalogtest.Files{"Chart.yaml": metadata}.Write(c, dir)
}

func (c cluster) expectHooks(created func() []string, want string) {
	c.Helper()
	if got := strings.ReplaceAll(strings.Join(created(), " "), "signpost-", ""); got != want {
		c.Fatalf("the hooks were %q, want %q", got, want)
	}
}

// runsEachHookOnce ends the controller, and so runs alone.
func runsEachHookOnce(c cluster) {
	const spec = "version: %s, chart: {values: {notice: %s, text: Version %[1]s}}"
	const says = "{.items[*].spec.containers[0].args[1]} {.items[*].status.containerStatuses[0].ready}"
	source := c.pollCatalog(c.publish("signposts", c.signpostAt("1.0.0"), c.signpostAt("1.1.0")))
	created := c.WatchJobs()

	c.Subscribe("signpost", source, fmt.Sprintf(spec, "1.0.0", "8s"))
	c.Await("job/signpost-notice", "{.status.ready}", "1")
	c.deleteLeader("olm", "chandler-controller")
	c.AwaitReady("signpost", "1.0.0")
	c.expectHooks(created, "notice settle")
	c.expectMatch(c.inNamespace("status", "signpost"), `\| The signpost is at http://signpost.hooks.svc`)

	c.Subscribe("signpost", source, fmt.Sprintf(spec, "1.1.0", "never"))
	c.Await("subscription/signpost", ready, "^False Failed the pre-upgrade hook Job hooks/signpost-notice has failed")
	c.Expect("pods/?signpost", says, "^Version 1.0.0 true$")

	c.Subscribe("signpost", source, fmt.Sprintf(spec, "1.1.0", "1s"))
	c.AwaitReady("signpost", "1.1.0")
	c.expectHooks(created, "notice settle notice notice settle")
	c.Await("pods/?signpost", says, "^Version 1.1.0 true$")
}

func importsAHelmRelease(c cluster) {
	first := c.signpostAt("1.0.0")
	fixture.Run(c, "helm", "install", "ours", first, "-n", c.Namespace, "--wait",
		"--set", "text=From Helm,image="+c.mirror+"/chandler/operator")
	const password = "{.data.password}"
	generated := c.Get("secret/ours", password)
	pod := c.Get("pods/?signpost", uids)
	c.pollCatalog(c.publish("imports", first, c.signpostAt("1.1.0")))
	c.Await("catalogsource/catalog", ready, "^True")
	created := c.WatchJobs()

	c.expectMatch(c.inNamespace("import", "signpost", "--yes"), "releaseName: ours", "text: From Helm")
	c.AwaitReady("signpost", "1.0.0")
	c.Expect("pods/?signpost", uids, "^"+pod+"$")
	c.Expect("deployment/ours", `{.metadata.annotations.meta\.helm\.sh/release-name}`, "^$")
	c.expectHooks(created, "")

	c.inNamespace("install", "signpost", "--version", "1.1.0", "--yes")
	c.AwaitReady("signpost", "1.1.0")
	c.expectHooks(created, "ours-notice ours-settle")
	if c.Get("secret/ours", password) != generated || generated == "" {
		c.Error("the password has changed")
	}
}
