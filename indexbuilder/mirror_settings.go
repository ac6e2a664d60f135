package indexbuilder

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// catalogSourceFormat takes a name, a namespace and the catalog's image.
const catalogSourceFormat = `---
apiVersion: operators.coreos.com/v1alpha1
kind: CatalogSource
metadata:
  name: %q
  namespace: %s
spec:
  sourceType: grpc
  image: %q
  updateStrategy:
    registryPoll:
      interval: 15m
`

// clusterCatalogFormat takes a name and the catalog's image.
const clusterCatalogFormat = `---
apiVersion: olm.operatorframework.io/v1
kind: ClusterCatalog
metadata:
  name: %q
spec:
  source:
    type: Image
    image:
      ref: %q
`

// clusterCatalog follows OLM v1's rules: a reference has a tag or a digest, and only a tag may be polled.
func clusterCatalog(name, image string) string {
	if strings.Contains(image, "@") {
		return fmt.Sprintf(clusterCatalogFormat, name, image)
	}
	if !strings.Contains(path.Base(image), ":") {
		image += ":latest"
	}
	return fmt.Sprintf(clusterCatalogFormat, name, image) + "      pollIntervalMinutes: 15\n"
}

// mirrorSetFormat takes "Digest" or "Tag", and a name. The entries of the list follow it.
const mirrorSetFormat = `---
apiVersion: config.openshift.io/v1
kind: Image%[1]sMirrorSet
metadata:
  name: %[2]q
spec:
  image%[1]sMirrors:
`

// hostsFormat takes the mirror's URL.
const hostsFormat = `[host.%q]
capabilities = ["pull", "resolve"]
override_path = true
`

func (m Mirrored) site() transfer.Site {
	return transfer.Site{Registry: m.Registry, ByRegistry: m.byRegistry, MaxNestedPaths: m.maxNestedPaths}
}

func parseAll(images []string) []reference.Named {
	var parsed []reference.Named
	for _, image := range images {
		if named, err := reference.ParseNormalizedNamed(image); err == nil {
			parsed = append(parsed, named)
		}
	}
	return parsed
}

// Mirrors returns the values of the controller's --mirror that lead to the copies. An archive has none.
func (m Mirrored) Mirrors() []string {
	if m.Registry == "" {
		return nil
	}
	mirrors, isFlattened := m.site().Mirrors(parseAll(m.Images))
	if !isFlattened && !m.byRegistry {
		return []string{"*=" + m.Registry}
	}
	var values []string
	for _, mirror := range mirrors {
		values = append(values, mirror.From+"="+mirror.To)
	}
	return values
}

// Settings returns, by path, the files that make a cluster use a mirror: CatalogSources, ClusterCatalogs, the
// controller's flags, OpenShift's mirror sets, and containerd's hosts.toml files, unless paths were flattened.
func (m Mirrored) Settings(plainHTTP bool) map[string]string {
	catalogs := parseAll(m.Catalogs)
	if len(catalogs) == 0 {
		catalogs = parseAll([]string{m.Catalog})
	}
	mirrors, isFlattened := m.site().Mirrors(parseAll(m.Images))

	files := map[string]string{"openshift-mirrors.yaml": mirrorSets(m.setName(catalogs), mirrors)}
	for _, c := range catalogs {
		image := m.site().Reference(c)
		name := objectName(c)
		files["catalogsource.yaml"] += fmt.Sprintf(catalogSourceFormat, name, "olm", image)
		files["clustercatalog.yaml"] += clusterCatalog(name, image)
		files["openshift-catalogsource.yaml"] += fmt.Sprintf(catalogSourceFormat, name, "openshift-marketplace", image)
	}
	for _, value := range m.Mirrors() {
		files[flagsFile] += "--mirror=" + value + "\n"
	}
	if isFlattened {
		return files
	}
	for _, mirror := range mirrors {
		files["certs.d/"+mirror.From+"/hosts.toml"] = fmt.Sprintf(hostsFormat, apiURL(mirror.To, plainHTTP))
	}
	return files
}

const flagsFile = "controller-flags.txt"

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// objectName is the same from run to run, and differs between catalogs. A Service can have it too.
func objectName(c reference.Named) string {
	const maxReadable = 40
	readable := path.Base(c.Name())
	if tagged, ok := c.(reference.Tagged); ok && tagged.Tag() != "latest" {
		readable += "-" + tagged.Tag()
	}
	sum := sha256.Sum256([]byte(path.Dir(c.Name()) + "/" + readable))
	readable = notInName.ReplaceAllString(strings.ToLower(readable), "-")
	if readable[0] < 'a' {
		readable = "catalog-" + readable
	}
	return fmt.Sprintf("%s-%x", strings.TrimSuffix(readable[:min(len(readable), maxReadable)], "-"), sum[:2])
}

func (m Mirrored) setName(catalogs []reference.Named) string {
	if len(catalogs) == 0 {
		return fmt.Sprintf("chandler-%.4x", sha256.Sum256([]byte(strings.Join(m.Images, " "))))
	}
	return "chandler-" + objectName(catalogs[0])
}

func mirrorSets(name string, mirrors registry.Mirrors) string {
	var text strings.Builder
	for _, pulledBy := range []string{"Digest", "Tag"} {
		fmt.Fprintf(&text, mirrorSetFormat, pulledBy, name)
		for _, mirror := range mirrors {
			fmt.Fprintf(&text, "    - {source: %q, mirrors: [%q]}\n", mirror.From, mirror.To)
		}
	}
	return text.String()
}

// apiURL returns the root of a mirror's repositories in the registry's API.
func apiURL(mirror string, plainHTTP bool) string {
	scheme := "https"
	if plainHTTP {
		scheme = "http"
	}
	host, path, _ := strings.Cut(mirror, "/")
	return strings.TrimSuffix(scheme+"://"+host+"/v2/"+path, "/")
}

// ErrSettingsClash means that a directory has the settings of another mirror of the same images.
var ErrSettingsClash = errors.New("the settings of another mirror are there")

// WriteSettings adds [Mirrored.Settings] to a directory. What earlier runs and people have put there stays.
// If that cannot be, it writes nothing and returns [ErrSettingsClash].
func (m Mirrored) WriteSettings(dir string, plainHTTP bool) error {
	if err := atomicfile.Finish(dir); err != nil {
		return err
	}
	if err := m.checkEarlierMirrors(filepath.Join(dir, flagsFile)); err != nil {
		return err
	}
	changed := map[string][]byte{}
	for name, content := range m.Settings(plainHTTP) {
		file := filepath.Join(dir, name)
		existing, err := os.ReadFile(file)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		merged, err := mergeSettings(file, string(existing), content)
		if err != nil {
			return err
		}
		if merged != string(existing) {
			changed[name] = []byte(merged)
		}
	}
	return atomicfile.WriteFiles(dir, changed)
}

// checkEarlierMirrors fails if an earlier run's flags lead elsewhere for an image, so that the two would clash.
func (m Mirrored) checkEarlierMirrors(file string) error {
	// Any error comes again as the file is merged.
	text, _ := os.ReadFile(file)
	var earlier registry.Mirrors
	for word := range strings.FieldsSeq(string(text)) {
		if mirrors, err := registry.ParseMirrors([]string{strings.TrimPrefix(word, "--mirror=")}); err == nil {
			earlier = append(earlier, mirrors...)
		}
	}

	images := parseAll(m.Images)
	// A flattened path gets a mirror of its own, which takes nothing from the others.
	if _, isFlattened := m.site().Mirrors(images); isFlattened {
		return nil
	}
	for _, image := range images {
		if led := earlier.Rewrite(image.String()); led != image.String() && led != m.site().Reference(image) {
			return fmt.Errorf("%s: %w, and lead from %s to %s", file, ErrSettingsClash, image, led)
		}
	}
	return nil
}

func mergeSettings(file, existing, content string) (string, error) {
	switch path.Ext(file) {
	case ".yaml":
		return mergeObjects(file, existing, content)
	case ".toml":
		heading, _, _ := strings.Cut(content, "\n")
		if strings.Contains(existing, heading) {
			return existing, nil
		}
		return appendText(existing, content), nil
	}
	for line := range strings.Lines(content) {
		if !slices.Contains(strings.Fields(existing), strings.TrimSpace(line)) {
			existing = appendText(existing, line)
		}
	}
	return existing, nil
}

func appendText(existing, more string) string {
	if existing != "" && !strings.HasSuffix(existing, "\n") {
		existing += "\n"
	}
	return existing + more
}

// settingsSpec is the part of an object that a later run keeps current. The rest is the user's to edit.
type settingsSpec struct {
	Spec struct {
		Image  string `json:"image,omitempty"`
		Source struct {
			Image struct {
				Ref string `json:"ref"`
			} `json:"image"`
		} `json:"source,omitzero"`
		Digests []setMirror `json:"imageDigestMirrors,omitempty"`
		Tags    []setMirror `json:"imageTagMirrors,omitempty"`
	} `json:"spec"`
}

type setMirror struct {
	Source  string   `json:"source"`
	Mirrors []string `json:"mirrors"`
}

// mergeObjects brings those objects of a file up to date that it has by kind and name, and adds the others.
func mergeObjects(file, existing, content string) (string, error) {
	text, err := yamledit.Open(file, []byte(existing))
	if errors.Is(err, yamledit.ErrEmpty) {
		return appendText(existing, content), nil
	}
	if err != nil {
		return "", err
	}
	objects, err := yamldoc.Parse(file, []byte(content))
	if err != nil {
		return "", err
	}

	var expected []objectState
	for _, d := range text.Documents {
		expected = append(expected, stateOf(d))
	}
	for _, o := range objects {
		i := slices.IndexFunc(text.Documents, func(d *yamldoc.Document) bool {
			return d.Text("kind") == o.Text("kind") && d.Text("metadata", "name") == o.Text("metadata", "name")
		})
		if i < 0 {
			err = text.InsertAfter(len(text.Documents)-1, o.JSON)
			expected = append(expected, stateOf(o))
		} else {
			expected[i].settings, err = updateSpec(text, i, o)
		}
		if err != nil {
			return "", err
		}
	}
	edited := text.Bytes()
	if !readsBackAs(file, edited, expected) {
		return "", fmt.Errorf("%s cannot be changed in place; "+
			"if the part to change has an anchor, an alias or a merge key, write that out in full", file)
	}
	return string(edited), nil
}

// updateSpec takes no mirror away, since a cluster may still run what came from it. It returns the new settings.
func updateSpec(text *yamledit.File, index int, o *yamldoc.Document) (settingsSpec, error) {
	old, _, findings := yamldoc.Decode[settingsSpec](text.Documents[index], yamldoc.IgnoreUnknown)
	if err := findings.Err(); err != nil {
		return settingsSpec{}, err
	}
	want, _, _ := yamldoc.Decode[settingsSpec](o, yamldoc.IgnoreUnknown)
	want.Spec.Digests = union(old.Spec.Digests, want.Spec.Digests, sameMirror)
	want.Spec.Tags = union(old.Spec.Tags, want.Spec.Tags, sameMirror)
	return want, text.Change(index, must.Get(json.Marshal(old)), must.Get(json.Marshal(want)))
}

func sameMirror(a, b setMirror) bool {
	return a.Source == b.Source && slices.Equal(a.Mirrors, b.Mirrors)
}
