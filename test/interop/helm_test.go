//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/controlplane"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func TestHelmInstallsTheChart(t *testing.T) {
	t.Parallel()
	plane := must.Get(controlplane.Start(os.Stderr))
	t.Cleanup(func() { must.Do(plane.Stop()) })
	c := clustertest.Connect(t, plane.Config)
	helm := func(args ...string) string {
		stdout, _ := fixture.Run(t, "helm", append(args, "--kubeconfig", plane.Kubeconfig, "-n", "olm")...)
		return stdout
	}

	dir := catalogtest.Files{"cosign.pub": "a key"}.Write(t, t.TempDir())
	chart := filepath.Join(dir, "chart")
	write := []string{
		"manifests", "--image", "registry.example/chandler:1", "--chart", chart,
		// Helm would take this for a template, if it were in one.
		"--env", "NO_PROXY={{ fail }}",
		"--", "--public-key", filepath.Join(dir, "cosign.pub"),
	}
	chandler(t, write...)
	expect(t, refused(t, write...), "is not empty")
	helm("lint", chart, "--strict")
	expect(t, helm("template", chart, "--set", "monitoring=true"), "kind: ServiceMonitor", "kind: PrometheusRule")

	const container = "{.spec.replicas}" +
		"{range .spec.template.spec.containers[0]} {.image} {.args[-3:]} {.env[*].value}{end}"
	helm("install", "chandler", chart, "--create-namespace")
	c.Expect("olm/deployment/chandler", container,
		`^2 registry.example/chandler:1 \S+ --public-key /etc/chandler/public-key {{ fail }}$`)
	c.Expect("olm/secret/chandler-files", "{.data.public-key}", "^YSBrZXk=$")

	helm("upgrade", "chandler", chart, "--set", "image=registry.example/chandler:2,replicas=1,extraArgs={--use-http}")
	c.Expect("olm/deployment/chandler", container, `^1 registry.example/chandler:2 .* --use-http `)

	helm("uninstall", "chandler")
	c.AwaitGone("olm/deployment/chandler")
	c.Expect("namespace/operators", "{.status.phase}", "^Active$")
	c.Expect("customresourcedefinitions/", "{.items[*].spec.names.kind}", "ClusterServiceVersion.* Subscription")
}

func TestHelmPullsAMirroredChart(t *testing.T) {
	t.Parallel()
	site := registrytest.Start(t, registrytest.Options{})
	dir := catalogtest.Files{
		"notes/Chart.yaml":          "{apiVersion: v2, name: notes, version: 1.0.0+site}",
		"notes/templates/note.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ .Release.Name }}}}",
		"imageset.yaml": "{apiVersion: mirror.openshift.io/v2alpha1, kind: ImageSetConfiguration, " +
			"mirror: {helm: {local: [{name: notes, path: notes}]}}}",
	}.Write(t, t.TempDir())
	chandler(t, "mirror", "--config", dir+"/imageset.yaml", "docker://"+site.Host, "--use-http", "--settings-dir", dir)

	chart := "oci://" + site.Host + "/charts/notes"
	rendered, _ := fixture.Run(t, "helm", "template", "ours", chart, "--version", "1.0.0+site", "--plain-http")
	expect(t, rendered, "name: ours")
}
