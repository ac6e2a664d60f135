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
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// The pages that need pods are followed in test/e2e, and the move from OLM in test/corpus.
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

	followEach(t,
		"README.md",
		"docs/building.md",
		"docs/releasing.md",
		"docs/charts.md",
		"docs/serving.md",
		"docs/runtimes-and-schedulers.md",
		"docs/node-setup.md",
		"docs/air-gap.md",
		"docs/leaving.md#with-no-controller",
	)
}

// followEach gives each part of the manual a directory of its own.
func followEach(t *testing.T, parts ...string) {
	for _, part := range parts {
		t.Run(filepath.Base(part), func(t *testing.T) { fixture.NewReader(t).Follow(part) })
	}
}

// readerOf returns a reader whose commands reach a control plane.
func readerOf(t *testing.T, plane *controlplane.ControlPlane) *fixture.Reader {
	reader := fixture.NewReader(t)
	reader.Env = []string{"KUBECONFIG=" + plane.Kubeconfig}
	return reader
}

func TestTheManualsFirstHour(t *testing.T) {
	t.Parallel()
	// The page installs the CRDs itself.
	plane := must.Get(controlplane.Start(os.Stderr))
	t.Cleanup(func() { must.Do(plane.Stop()) })
	clustertest.Connect(t, plane.Config).ReportRollouts()

	readerOf(t, plane).Follow("docs/first-hour.md")
}

func TestTheManualsExtensionsAndTenants(t *testing.T) {
	t.Parallel()
	c, plane := clustertest.Start(t)
	c.ReportRollouts()
	registry := registrytest.Start(t, registrytest.Options{})
	serverImage := registry.Push("chandler", tinyImage(t))
	fixture.Start(t, exec.Command(fixture.Chandler(t), "controller", "--kubeconfig", plane.Kubeconfig,
		"--use-http", "--mirror", "registry.example="+registry.Host))

	reader := readerOf(t, plane)
	reader.Adapt = strings.NewReplacer(
		// The image is never run, so it can do without a real server.
		"--image registry.example/", "--use-http --server-image "+serverImage+" --image "+registry.Host+"/",
		"--image REF", "--image registry.example/chandler",
		"NAMESPACE", "shop",
	)
	reader.Follow("docs/extensions.md")

	// This shows only that the commands work. The reconciler's tests take over what OLM v1 leaves.
	c.In("olmv1-system").Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: catalogd}, spec: {
  selector: {matchLabels: {app: catalogd}},
  template: {metadata: {labels: {app: catalogd}}, spec: {containers: [{name: manager, image: catalogd}]}}}}`)
	reader.Follow("docs/migrating.md#from-olm-v1")
	c.Expect("olmv1-system/deployment/catalogd", "{.spec.replicas}", "^0$")

	tenant := c.In("shop")
	tenant.Apply(`{apiVersion: operators.coreos.com/v1, kind: OperatorGroup, metadata: {name: tenant},
  spec: {serviceAccountName: installer}}`)
	tenant.Await("olm/configmap/chandler-tenant-shop", "{.metadata.name}", "^chandler-tenant-shop$")
	tenant.Delete("operatorgroup/tenant")
	reader.Follow("docs/security.md")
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
