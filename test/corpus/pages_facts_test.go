//go:build corpus

package corpus

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/distribution/reference"
	gocmp "github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/server"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// This reads a bundle's files with none of Chandler's code, and words each fact as a line.
func TestTheAPIAgreesWithTheBundlesFiles(t *testing.T) {
	t.Parallel()
	sample := samplePackages(t, 25,
		"bpfman-operator", "cert-manager", "cloudnative-pg", "flux", "keycloak-operator", "postgresql", "sailoperator",
		"service-binding-operator", "spark-gcp")
	wanted := map[*catalog.Bundle]facts{}
	total := map[string]int{}
	for _, p := range sample {
		// The head's description is stored, and any other is worked out when it is asked for.
		for _, b := range slices.Compact([]*catalog.Bundle{p.Head(), slices.MinFunc(p.Bundles, catalog.Compare)}) {
			wanted[b] = factsInFiles(t, b)
			for line := range wanted[b].Set {
				total[strings.Fields(line)[0]]++
			}
		}
	}
	t.Logf("%d bundles of %d packages have %v", len(wanted), len(sample), total)

	inBothForms(t, func(t *testing.T, s *server.Server) {
		for b, want := range wanted {
			request := &catalogv1.GetBundleRequest{Package: b.Package, Bundle: b.Name}
			described := must.Get(s.Service().GetBundle(t.Context(), request))
			if difference := gocmp.Diff(sets.List(want.Set), sets.List(factsInAPI(described).Set)); difference != "" {
				t.Errorf("%s (-files +API):\n%s", b.Name, difference)
			}

			isOwn := func(image string) bool { return image == described.GetImage() }
			others := slices.DeleteFunc(described.GetImages(), isOwn)
			if listed := listImages(t, b); !slices.Equal(listed, others) {
				t.Errorf("%s: chandler images gives %v, and the API %v", b.Name, listed, others)
			}
		}
	})
}

func listImages(t *testing.T, b *catalog.Bundle) []string {
	alone := catalog.New([]*catalog.Package{{Name: b.Package, Bundles: []*catalog.Bundle{b}}})
	images, _, err := indexbuilder.Images(t.Context(), alone, "", indexbuilder.Options{Offline: true})
	must.Do(err)
	return images
}

type facts struct{ sets.Set[string] }

func (f facts) addf(format string, args ...any) { f.Insert(fmt.Sprintf(format, args...)) }

type fileRule struct{ Verbs, APIGroups, Resources, ResourceNames, NonResourceURLs []string }

type fileWebhookRule struct{ Operations, APIGroups, APIVersions, Resources []string }

type fileGrant struct {
	ServiceAccountName string
	Rules              []fileRule
}

type fileContainer struct {
	Image string
	Env   []struct{ Name, Value string }
}

// A fileObject has the fields that matter of a ClusterServiceVersion, a role and a binding.
type fileObject struct {
	Kind     string
	Metadata struct {
		Name        string
		Labels      map[string]string
		Annotations struct {
			Examples string `json:"alm-examples"`
		}
	}
	Rules           []fileRule
	AggregationRule struct{ ClusterRoleSelectors []metav1.LabelSelector }
	RoleRef         struct{ Name string }
	Subjects        []struct{ Name string }
	Spec            struct {
		RelatedImages []struct{ Image string }
		Install       struct {
			Spec struct {
				Permissions, ClusterPermissions []fileGrant
				Deployments                     []struct {
					Spec struct {
						Template struct {
							Spec struct{ Containers, InitContainers []fileContainer }
						}
					}
				}
			}
		}
		WebhookDefinitions []struct {
			GenerateName, Type, FailurePolicy string
			ConversionCRDs                    []string
			Rules                             []fileWebhookRule
		}
	}
}

func factsInAPI(b *catalogv1.Bundle) facts {
	f := facts{sets.New[string]()}
	for _, p := range b.GetPermissions() {
		holder := "role " + p.GetRole()
		if p.GetRole() == "" {
			holder = fmt.Sprint("account ", p.GetServiceAccount(), " ", p.GetClusterWide())
		} else if p.GetServiceAccount() != "" {
			f.addf("binding %s %s %t", p.GetRole(), p.GetServiceAccount(), p.GetClusterWide())
		}
		for _, r := range p.GetRules() {
			f.addRules(holder, []fileRule{{r.Verbs, r.ApiGroups, r.Resources, r.ResourceNames, r.NonResourceUrls}})
		}
	}
	for _, w := range b.GetWebhooks() {
		var rules []fileWebhookRule
		for _, r := range w.GetRules() {
			rules = append(rules, fileWebhookRule{r.Operations, r.ApiGroups, r.ApiVersions, r.Resources})
		}
		if w.GetType() == "ConversionWebhook" {
			f.addf("webhook %s converts %s", w.GetName(), slices.Sorted(slices.Values(w.GetResources())))
		} else {
			f.addf("webhook %s %s %s %q", w.GetName(), w.GetType(), w.GetFailurePolicy(), rules)
		}
	}
	for _, image := range b.GetImages() {
		if image != b.GetImage() {
			f.addf("image %s", image)
		}
	}
	for _, e := range b.GetExamples() {
		f.addExample(must.Get(yaml.YAMLToJSON([]byte(e.GetYaml()))))
	}
	return f
}

// addExample passes over what is no Kubernetes object. Encoding it again sorts the keys.
func (f facts) addExample(data []byte) {
	var object map[string]any
	if json.Unmarshal(data, &object) == nil && object["kind"] != nil {
		f.addf("example %s", must.Get(json.Marshal(object)))
	}
}

func factsInFiles(t *testing.T, b *catalog.Bundle) facts {
	f := facts{sets.New[string]()}
	objects := objectsInFiles(t, b)
	for _, o := range objects {
		switch o.Kind {
		case "ClusterServiceVersion":
			f.addCSV(o)
		case "Role", "ClusterRole":
			f.addRules("role "+o.Metadata.Name, o.Rules)
		case "RoleBinding", "ClusterRoleBinding":
			for _, subject := range o.Subjects {
				f.addf("binding %s %s %t", o.RoleRef.Name, subject.Name, o.Kind == "ClusterRoleBinding")
				f.addAggregated(o.RoleRef.Name, objects)
			}
		}
	}
	return f
}

// addAggregated gives a role the rules of those that it selects, as Kubernetes does.
func (f facts) addAggregated(role string, objects []fileObject) {
	isRole := func(o fileObject) bool { return o.Kind == "ClusterRole" && o.Metadata.Name == role }
	i := slices.IndexFunc(objects, isRole)
	if i < 0 {
		return
	}
	for _, written := range objects[i].AggregationRule.ClusterRoleSelectors {
		selector := must.Get(metav1.LabelSelectorAsSelector(&written))
		for _, o := range objects {
			if o.Kind == "ClusterRole" && selector.Matches(labels.Set(o.Metadata.Labels)) {
				f.addRules("role "+role, o.Rules)
			}
		}
	}
}

func (f facts) addRules(holder string, rules []fileRule) {
	for _, r := range rules {
		f.addf("rule %s %q", holder, r)
	}
}

func (f facts) addCSV(csv fileObject) {
	install := csv.Spec.Install.Spec
	for _, g := range install.Permissions {
		f.addRules("account "+g.ServiceAccountName+" false", g.Rules)
	}
	for _, g := range install.ClusterPermissions {
		f.addRules("account "+g.ServiceAccountName+" true", g.Rules)
	}
	for _, w := range csv.Spec.WebhookDefinitions {
		if w.Type == "ConversionWebhook" {
			f.addf("webhook %s converts %s", w.GenerateName, sets.List(sets.New(w.ConversionCRDs...)))
		} else {
			f.addf("webhook %s %s %s %q", w.GenerateName, w.Type, cmp.Or(w.FailurePolicy, "Fail"), w.Rules)
		}
	}

	for _, related := range csv.Spec.RelatedImages {
		f.addImage(related.Image)
	}
	for _, deployment := range install.Deployments {
		pod := deployment.Spec.Template.Spec
		for _, container := range slices.Concat(pod.Containers, pod.InitContainers) {
			f.addContainer(container)
		}
	}

	written := []byte(csv.Metadata.Annotations.Examples)
	if !json.Valid(written) {
		written, _ = yaml.YAMLToJSON(written)
	}
	var examples []json.RawMessage
	if json.Unmarshal(written, &examples) != nil {
		examples = []json.RawMessage{written}
	}
	for _, example := range examples {
		f.addExample(example)
	}
}

func (f facts) addContainer(container fileContainer) {
	f.addImage(container.Image)
	for _, variable := range container.Env {
		if strings.HasPrefix(variable.Name, "RELATED_IMAGE_") {
			f.addImage(variable.Value)
		}
	}
}

func (f facts) addImage(name string) {
	if image, err := reference.ParseNormalizedNamed(name); err == nil {
		f.addf("image %s", reference.TagNameOnly(image))
	}
}

var (
	// kindsToRead saves parsing the CRDs, which are most of the bytes.
	kindsToRead = regexp.MustCompile(`(?m)^.{0,5}kind"?: *["']?(ClusterServiceVersion|(Cluster)?Role(Binding)?)\b`)
	separator   = regexp.MustCompile(`(?m)^---\s*$`)
)

// objectsInFiles finds the directory that has a bundle's ClusterServiceVersion, and returns the objects there.
func objectsInFiles(t *testing.T, b *catalog.Bundle) []fileObject {
	// A directory is mostly named after its version, in a directory that is named after its package.
	ofVersion := "/*" + b.Version.String()
	for _, pattern := range []string{b.Package + ofVersion, b.Package + "/*", "*" + ofVersion} {
		for _, dir := range must.Get(filepath.Glob(filepath.Join(fixture.Operators(t), pattern))) {
			objects := readObjects(t, dir)
			if slices.ContainsFunc(objects, func(o fileObject) bool { return o.Metadata.Name == b.Name }) {
				return objects
			}
		}
	}
	t.Fatalf("no directory has %s", b.Name)
	return nil
}

func readObjects(t *testing.T, dir string) []fileObject {
	files := must.Get(filepath.Glob(filepath.Join(dir, "manifests", "*")))
	if len(files) == 0 {
		files = must.Get(filepath.Glob(filepath.Join(dir, "*.y*ml")))
	}
	var objects []fileObject
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil || !strings.Contains(string(text), "Role") && !strings.Contains(string(text), "ClusterServiceV") {
			continue
		}
		for _, document := range separator.Split(string(text), -1) {
			if !kindsToRead.MatchString(document) {
				continue
			}
			var o fileObject
			if err := yaml.Unmarshal([]byte(document), &o); err != nil {
				t.Logf("%s: %v", file, err)
			}
			objects = append(objects, o)
		}
	}
	return objects
}
