// Package bundletree finds and reads the bundles in a tree of directories.
package bundletree

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/graph"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// maxDepth stops a cycle of links.
const maxDepth = 16

// A Tree is the bundles below one directory, found but not yet read.
type Tree struct {
	root     string
	groups   []*group
	findings catalog.Findings
	// others are the paths of the files that lie in no bundle.
	others []string
}

// OtherFiles returns the paths of the files that lie beside the bundles, but for hidden ones.
func (t *Tree) OtherFiles() []string { return t.others }

// A group is the bundles in one directory, which usually are one package.
type group struct {
	dir     string
	bundles []string
	mode    graph.Mode
	// legacy is set for the package-manifest layout.
	legacy *packageFile
}

// A packageFile lists the channels of a package in the package-manifest layout.
type packageFile struct {
	PackageName    string `json:"packageName"`
	DefaultChannel string `json:"defaultChannel"`
	Channels       []struct {
		Name       string `json:"name"`
		CurrentCSV string `json:"currentCSV"`
	} `json:"channels"`
	at catalog.Position
}

// Find returns the tree at root, which may itself be a bundle. It returns nil if there is no bundle.
func Find(root string) (*Tree, error) {
	entries, err := os.ReadDir(root)
	if err != nil {
		return nil, err
	}

	t := &Tree{root: root}
	if bundle.IsDir(entries) {
		// It has the mode of its package, but a group of its own, so the other versions are cached apart.
		mode := t.readMode(filepath.Join(root, ".."))
		t.groups = append(t.groups, &group{
			dir:     root,
			bundles: []string{root},
			mode:    mode,
		})
		return t, nil
	}

	if err := t.walk(root, entries, 0); err != nil {
		return nil, err
	}
	if len(t.groups) == 0 {
		return nil, nil
	}
	return t, nil
}

// IsIgnored reports whether the root has an .indexignore, and no file of a bundle is left for a catalog's reader.
func (t *Tree) IsIgnored() bool {
	if _, err := os.Stat(filepath.Join(t.root, filetree.IgnoreFile)); err != nil {
		return false
	}
	names, err := filetree.Files(os.DirFS(t.root))
	if err != nil {
		return false
	}

	isBundle := map[string]bool{}
	for _, g := range t.groups {
		for _, dir := range g.bundles {
			isBundle[filepath.Clean(dir)] = true
		}
	}
	for _, name := range names {
		// A manifest lies in its bundle's directory, or one level below.
		parent := filepath.Dir(filepath.Join(t.root, name))
		if isBundle[parent] || isBundle[filepath.Dir(parent)] {
			return false
		}
	}
	return true
}

func (t *Tree) walk(dir string, entries []fs.DirEntry, depth int) error {
	g := &group{dir: dir, legacy: t.readPackageFile(dir, entries)}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if !filetree.IsDir(os.DirFS(dir), ".", entry) {
			t.others = append(t.others, path)
			continue
		}
		children, err := os.ReadDir(path)
		if err != nil {
			return err
		}

		switch {
		case g.isBundle(children):
			g.bundles = append(g.bundles, path)
		case depth == maxDepth:
			return fmt.Errorf("%s is more than %d directories deep; look for a link to a directory above it",
				path, maxDepth)
		case slices.ContainsFunc(children, isCSVFile):
			t.findings = append(t.findings, catalog.Finding{
				Severity: catalog.Error,
				Position: catalog.Position{File: path},
				Bundle:   path,
				Fault:    "the directory holds a ClusterServiceVersion, but is no part of a bundle",
				Fix:      "a bundle has the directories manifests and metadata, side by side",
			})
		default:
			if err := t.walkOrReport(path, children, depth+1); err != nil {
				return err
			}
		}
	}
	if len(g.bundles) == 0 {
		return nil
	}

	g.mode = graph.Replaces
	if g.legacy == nil {
		g.mode = t.readMode(dir)
	}
	t.groups = append(t.groups, g)
	return nil
}

// walkOrReport walks a directory that is no bundle. If that finds nothing, it may be one that has lost a half.
func (t *Tree) walkOrReport(dir string, entries []fs.DirEntry, depth int) error {
	found := len(t.groups) + len(t.findings)
	if err := t.walk(dir, entries, depth); err != nil {
		return err
	}
	if len(t.groups)+len(t.findings) == found {
		t.findings = append(t.findings, checkHalfBundle(dir)...)
	}
	return nil
}

// isBundle reports whether a subdirectory with these entries is one of the group's bundles.
func (g *group) isBundle(entries []fs.DirEntry) bool {
	if g.legacy != nil {
		return len(entries) > 0
	}
	return bundle.IsDir(entries)
}

func isCSVFile(entry fs.DirEntry) bool {
	return strings.Contains(entry.Name(), "clusterserviceversion") && filetree.IsDataFile(entry.Name())
}

// readMode returns the mode that a package's ci.yaml states, or nothing.
func (t *Tree) readMode(dir string) graph.Mode {
	entries, _ := os.ReadDir(dir)
	ci := t.readNamed(dir, entries, func(stem string) bool { return stem == "ci" })
	setting := ci.At("updateGraph")
	if setting == nil {
		return ""
	}

	mode := strings.TrimSuffix(setting.Text(), "-mode")
	known := []string{string(graph.Replaces), string(graph.Semver), string(graph.SkipPatch)}
	if !slices.Contains(known, mode) {
		t.findings = append(t.findings, catalog.Finding{
			Severity: catalog.Error,
			Position: setting.Start,
			Fault:    fmt.Sprintf("unknown updateGraph %q", setting.Text()),
			Fix:      "choose replaces-mode, semver-mode or semver-skippatch" + spelling.Hint(mode, known),
		})
		return ""
	}
	return graph.Mode(mode)
}

// readNamed returns the first document of the data file whose name, without its extension, matches.
func (t *Tree) readNamed(dir string, entries []fs.DirEntry, matches func(stem string) bool) *yamldoc.Document {
	for _, entry := range entries {
		name := entry.Name()
		stem := strings.TrimSuffix(name, filepath.Ext(name))
		if !filetree.IsDataFile(name) || !matches(strings.ToLower(stem)) {
			continue
		}

		documents, err := readDocuments(dir, name)
		if err != nil {
			t.findings = append(t.findings, yamldoc.Fault(filepath.Join(dir, name), err)...)
			continue
		}
		if len(documents) > 0 {
			return documents[0]
		}
	}
	return nil
}

func readDocuments(dir, name string) ([]*yamldoc.Document, error) {
	data, err := yamldoc.ReadFile(os.DirFS(dir), name)
	if err != nil {
		return nil, err
	}
	return yamldoc.Parse(filepath.Join(dir, name), data)
}

// readPackageFile returns nil unless the directory has the package-manifest layout.
func (t *Tree) readPackageFile(dir string, entries []fs.DirEntry) *packageFile {
	d := t.readNamed(dir, entries, func(stem string) bool { return strings.HasSuffix(stem, "package") })
	if d.Text("packageName") == "" {
		return nil
	}

	file, _, findings := yamldoc.Decode[packageFile](d, catalog.Warning)
	t.findings = append(t.findings, findings...)
	file.at = d.Start
	return &file
}
