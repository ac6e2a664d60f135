package indexbuilder

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/oci/catalogimage"
)

const annotationsPath = "metadata/annotations.yaml"

// Annotations are those of a bundle. An empty field keeps what the bundle has.
type Annotations struct {
	Package        string
	Channels       []string
	DefaultChannel string
}

type annotationsDocument struct {
	Annotations map[string]string `json:"annotations"`
}

// Annotate writes the annotations of a directory that has manifests. It writes nothing if the bundle has an error.
func Annotate(dir string, a Annotations) (catalog.Findings, error) {
	if _, err := os.Stat(filepath.Join(dir, "manifests")); err != nil {
		return nil, fmt.Errorf("%s has no directory manifests; put the bundle's objects there", dir)
	}
	text, old, err := readAnnotations(dir)
	if err != nil {
		return nil, err
	}

	want := bundle.LayoutAnnotations()
	want[bundle.AnnotationChannels] = "stable"
	maps.Copy(want, old)
	for key, value := range map[string]string{
		bundle.AnnotationPackage:        a.Package,
		bundle.AnnotationChannels:       strings.Join(a.Channels, ","),
		bundle.AnnotationDefaultChannel: a.DefaultChannel,
	} {
		if value != "" {
			want[key] = value
		}
	}
	if want[bundle.AnnotationPackage] == "" {
		return nil, fmt.Errorf("%s names no package yet; give one with --package", dir)
	}
	channels := strings.Split(strings.ReplaceAll(want[bundle.AnnotationChannels], " ", ""), ",")
	if a.DefaultChannel != "" && !slices.Contains(channels, a.DefaultChannel) {
		return nil, fmt.Errorf("the default channel %q is not among the bundle's, %v; add it with --channels",
			a.DefaultChannel, channels)
	}

	text, err = editAnnotations(text, old, want)
	if err != nil {
		return nil, err
	}
	findings, err := validateWith(dir, text)
	if err != nil {
		return findings, err
	}
	return findings, atomicfile.Write(filepath.Join(dir, annotationsPath), text)
}

// readAnnotations returns nothing if the bundle has no such file.
func readAnnotations(dir string) (text []byte, annotations map[string]string, err error) {
	text, err = yamldoc.ReadFile(os.DirFS(dir), annotationsPath)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, nil
	}
	if err != nil {
		return nil, nil, err
	}
	documents, err := yamldoc.Parse(filepath.Join(dir, annotationsPath), text)
	if err != nil || len(documents) == 0 {
		return text, nil, err
	}
	file, _, findings := yamldoc.Decode[annotationsDocument](documents[0], yamldoc.IgnoreUnknown)
	return text, file.Annotations, findings.Err()
}

func editAnnotations(text []byte, old, want map[string]string) ([]byte, error) {
	file, err := yamledit.Open(annotationsPath, text)
	if errors.Is(err, yamledit.ErrEmpty) {
		return []byte(appendText(string(text), string(must.Get(yamlout.Marshal(annotationsDocument{want}))))), nil
	}
	if err != nil {
		return nil, err
	}
	base := must.Get(json.Marshal(annotationsDocument{old}))
	err = file.Change(0, base, must.Get(json.Marshal(annotationsDocument{want})))
	return file.Bytes(), err
}

// validateWith checks a bundle as it would be with other annotations.
func validateWith(dir string, annotations []byte) (catalog.Findings, error) {
	files := fstest.MapFS{annotationsPath: {Data: annotations}}
	// Globbing fails only for a bad pattern.
	manifests, _ := fs.Glob(os.DirFS(dir), "manifests/*")
	metadata, _ := fs.Glob(os.DirFS(dir), "metadata/*")
	for _, name := range slices.Concat(manifests, metadata) {
		if data, err := yamldoc.ReadFile(os.DirFS(dir), name); err == nil && name != annotationsPath {
			files[name] = &fstest.MapFile{Data: data}
		}
	}
	findings := validateBundle(files)
	for i := range findings {
		findings[i].File = filepath.Join(dir, findings[i].File)
	}
	return findings, findings.Err()
}

// catalogDockerfile takes the base image, and the arguments of COPY. Both Chandler and opm take these commands.
const catalogDockerfile = `FROM %s
COPY %s
# This does the work of starting ahead of time.
RUN ["/bin/opm", "serve", "/configs", "--cache-dir=/tmp/cache", "--cache-only"]
ENTRYPOINT ["/bin/opm"]
CMD ["serve", "/configs", "--cache-dir=/tmp/cache"]
`

// Dockerfile returns one for the directory of a bundle, or of a file-based catalog, which needs a base image.
func Dockerfile(dir, baseImage string, extraLabels map[string]string) (string, error) {
	if !filepath.IsLocal(dir) {
		return "", fmt.Errorf("%s is not below the working directory, where an image builder would look for it", dir)
	}
	copying := func(from, to string) []byte { return must.Get(json.Marshal([]string{filepath.ToSlash(from), to})) }
	_, labels, err := readAnnotations(dir)
	if err != nil {
		return "", err
	}

	var text string
	switch _, errBase := reference.ParseNormalizedNamed(baseImage); {
	case labels != nil && baseImage != "":
		return "", errors.New("a bundle's image holds only files; leave out --base-image")
	case labels != nil:
		text = fmt.Sprintf("FROM scratch\nCOPY %s\nCOPY %s\n",
			copying(filepath.Join(dir, "manifests"), "/manifests/"),
			copying(filepath.Join(dir, "metadata"), "/metadata/"))
		maps.Copy(labels, bundle.LayoutAnnotations())
	case !fbc.IsDir(dir):
		return "", fmt.Errorf("%s is the directory of neither a bundle nor a file-based catalog", dir)
	case errBase != nil || baseImage == "scratch":
		return "", errors.New("a catalog needs a server; name an image of Chandler or of opm with --base-image")
	default:
		text = fmt.Sprintf(catalogDockerfile, baseImage, copying(filepath.Clean(dir), "/configs"))
		labels = map[string]string{catalogimage.ConfigsLabel: "/configs"}
	}

	maps.Copy(labels, extraLabels)
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if strings.ContainsAny(key+labels[key], "\r\n") {
			return "", fmt.Errorf("the label %q has a line break, which a Dockerfile cannot hold", key)
		}
		text += fmt.Sprintf("LABEL \"%s\"=\"%s\"\n", labelEscapes.Replace(key), labelEscapes.Replace(labels[key]))
	}
	return text, nil
}

var labelEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`)
