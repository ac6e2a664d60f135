package render_test

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/blang/semver/v4"
	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render"
)

var update = flag.Bool("update", false, "rewrite the golden files in testdata")

const namespace = "shop"

func TestExamples(t *testing.T) {
	dirs := append(glob(t, "../../../examples/bundles/*/*"), glob(t, "../../../examples/gvisor/bundles/gvisor*/*")...)
	for _, dir := range dirs {
		name := filepath.Base(filepath.Dir(dir))
		t.Run(name, func(t *testing.T) {
			read, findings := new(bundle.Reader).Read(os.DirFS(dir), dir)
			check(t, findings.Err())

			input := render.Input{
				Owner:    install.Owner{Namespace: namespace, Package: read.Inline.Package},
				Bundle:   read.Inline,
				Settings: install.Settings{SchedulerImage: "registry.example/kube-scheduler:v1.34.0"},
			}
			checkGolden(t, "testdata/examples/"+name+".golden", input, cluster())
		})
	}
}

// Each case is an archive of a bundle's manifests.yaml, and perhaps an input.yaml. See [caseInput].
func TestCases(t *testing.T) {
	for _, path := range glob(t, "testdata/cases/*.txtar") {
		stem := strings.TrimSuffix(path, ".txtar")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			input, cluster := readCase(t, path)
			checkGolden(t, stem+".golden", input, cluster)
		})
	}
}

func TestScopeErrorIsWrapped(t *testing.T) {
	unreachable := errors.New("the API server is away")
	for _, name := range []string{"plain-manifests", "conversion"} {
		input, cluster := readCase(t, "testdata/cases/"+name+".txtar")
		cluster.Scope = func(schema.GroupVersionKind) (bool, bool, error) { return false, false, unreachable }

		if _, err := render.Render(input, cluster); !errors.Is(err, unreachable) {
			t.Errorf("%s: got %v, want it to wrap %v", name, err, unreachable)
		}
	}
}

// Requests and bundles are shared between installs, and between passes.
func TestInputIsNotChanged(t *testing.T) {
	for _, path := range glob(t, "testdata/cases/*.txtar") {
		input, cluster := readCase(t, path)
		before := kube.Hash(input)
		// The golden files have the result.
		_, _ = render.Render(input, cluster)
		if kube.Hash(input) != before {
			t.Errorf("%s: rendering changed its input", path)
		}
	}
}

// cluster serves every kind but those of monitoring.coreos.com. It also admits some more, each as "Kind.group".
func cluster(allowedKinds ...string) render.Cluster {
	allowed := bundle.Kinds()
	for _, kind := range allowedKinds {
		allowed = append(allowed, schema.ParseGroupKind(kind))
	}
	clusterScoped := []string{kube.CRD, kube.RuntimeClass, "ClusterRole", "ClusterRoleBinding", "PriorityClass"}
	scope := func(gvk schema.GroupVersionKind) (served, namespaced bool, err error) {
		return gvk.Group != "monitoring.coreos.com", !slices.Contains(clusterScoped, gvk.Kind), nil
	}
	return render.Cluster{Scope: scope, Allowed: allowed}
}

// caseInput is the content of a case's input.yaml.
type caseInput struct {
	Settings     install.Settings                  `json:"settings"`
	Plain        bool                              `json:"plain"`
	Templates    map[string]corev1.PodTemplateSpec `json:"templates"`
	Properties   []catalog.Property                `json:"properties"`
	AllowedKinds []string                          `json:"allowedKinds"`
}

func readCase(t *testing.T, path string) (render.Input, render.Cluster) {
	t.Helper()
	archive, err := txtar.ParseFile(path)
	check(t, err)

	var given caseInput
	var manifests []catalog.Manifest
	for _, file := range archive.Files {
		switch file.Name {
		case "input.yaml":
			check(t, yaml.UnmarshalStrict(file.Data, &given))
		case "manifests.yaml":
			manifests = parseManifests(t, file)
		default:
			t.Fatalf("%s has the unknown file %s", path, file.Name)
		}
	}

	input := render.Input{
		Owner: install.Owner{Namespace: namespace, Package: "ledger"},
		Bundle: &catalog.Bundle{
			Name:       "ledger.v1.0.0",
			Package:    "ledger",
			Version:    semver.MustParse("1.0.0"),
			Properties: given.Properties,
			Manifests:  manifests,
		},
		Settings:  given.Settings,
		Plain:     given.Plain,
		Templates: given.Templates,
	}
	return input, cluster(given.AllowedKinds...)
}

// parseManifests makes none of the checks that building a catalog would, since another tool may have built it.
func parseManifests(t *testing.T, file txtar.File) []catalog.Manifest {
	t.Helper()
	documents, err := yamldoc.Parse(file.Name, file.Data)
	check(t, err)

	var manifests []catalog.Manifest
	for _, document := range documents {
		manifest, err := catalog.NewManifest(document.JSON)
		check(t, err)
		manifests = append(manifests, manifest)
	}
	return manifests
}

func checkGolden(t *testing.T, path string, input render.Input, cluster render.Cluster) {
	t.Helper()
	rendered, err := render.Render(input, cluster)
	got := describe(t, rendered, err)
	if *update {
		check(t, os.WriteFile(path, []byte(got), 0o644))
	}

	want, err := os.ReadFile(path)
	check(t, err)
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Errorf("%s (-want +got):\n%s\nIf the change is meant, run go test -update.", path, diff)
	}
}

// describe gives the objects in full. After an error it only names them, since they will not be applied.
func describe(t *testing.T, rendered render.Rendered, failure error) string {
	t.Helper()
	var text strings.Builder
	for _, note := range rendered.Notes {
		fmt.Fprintf(&text, "# note: %s\n", note)
	}
	for _, gvk := range rendered.Skipped {
		fmt.Fprintf(&text, "# skipped: %s\n", gvk)
	}
	for _, ignored := range rendered.Ignored {
		fmt.Fprintf(&text, "# ignored: %s %v\n", ignored.Ref, ignored.Paths)
	}

	if failure != nil {
		for line := range strings.SplitSeq(failure.Error(), "\n") {
			fmt.Fprintf(&text, "# error: %s\n", line)
		}
		for _, o := range rendered.Objects {
			fmt.Fprintf(&text, "# object: %s\n", kube.RefOf(o))
		}
		return text.String()
	}

	for _, o := range rendered.Objects {
		object, err := yaml.Marshal(o.Object)
		check(t, err)
		fmt.Fprintf(&text, "---\n%s", object)
	}
	return text.String()
}

func glob(t *testing.T, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("nothing matches %s: %v", pattern, err)
	}
	return paths
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
