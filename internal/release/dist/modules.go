package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const sqliteModule = "github.com/mattn/go-sqlite3"

// A module is a Go module, or the standard library, as go list gives it.
type module struct {
	Path, Version, Dir string
	Main               bool
}

// goComponents returns Go itself, each module that a package is built from, and the SQLite within one of them.
func goComponents(mainPackage, arch, tags string) ([]component, error) {
	packageDirs, err := listPackages(mainPackage, arch, tags)
	if err != nil {
		return nil, err
	}

	var components []component
	byPath := func(a, b module) int { return strings.Compare(a.Path, b.Path) }
	for _, m := range slices.SortedFunc(maps.Keys(packageDirs), byPath) {
		c, err := m.component(packageDirs[m])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", m.Path, err)
		}
		components = append(components, c)

		if m.Path == sqliteModule {
			sqlite, err := sqliteIn(m.Dir)
			if err != nil {
				return nil, err
			}
			components = append(components, sqlite)
		}
	}
	return components, nil
}

// listPackages returns the directories of the packages that are compiled in, by module.
func listPackages(mainPackage, arch, tags string) (map[module][]string, error) {
	goEnv, err := output(nil, "go", "env", "GOVERSION", "GOROOT")
	if err != nil {
		return nil, err
	}
	goVersion, goRoot, _ := strings.Cut(goEnv, "\n")
	standard := module{Path: "stdlib", Version: goVersion, Dir: goRoot}

	target := []string{"GOOS=linux", "GOARCH=" + arch, "CGO_ENABLED=1"}
	listed, err := output(target, "go", "list", "-tags="+tags, "-deps", "-json=Dir,Module", mainPackage)
	if err != nil {
		return nil, err
	}

	dirs := map[module][]string{}
	for decoder := json.NewDecoder(strings.NewReader(listed)); decoder.More(); {
		pkg := struct {
			Dir    string
			Module module
		}{Module: standard}
		if err := decoder.Decode(&pkg); err != nil {
			return nil, err
		}
		if !pkg.Module.Main {
			dirs[pkg.Module] = append(dirs[pkg.Module], pkg.Dir)
		}
	}
	return dirs, nil
}

// component takes the notices in some packages' directories and above them, since copied code has its own.
func (m module) component(packageDirs []string) (component, error) {
	dirs := map[string]bool{m.Dir: true}
	for _, dir := range packageDirs {
		for ; len(dir) > len(m.Dir); dir = filepath.Dir(dir) {
			dirs[dir] = true
		}
	}

	c := component{name: m.Path, version: m.Version}
	c.purl = "pkg:golang/" + m.Path + "@" + strings.ReplaceAll(m.Version, "+", "%2B")
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		notices, err := m.noticesIn(dir)
		if err != nil {
			return component{}, err
		}
		c.notices = append(c.notices, notices...)
	}
	if len(c.notices) == 0 {
		return component{}, fmt.Errorf("%s has no licence file; do not ship it until its terms are known", m.Dir)
	}
	return c, nil
}

var noticeName = regexp.MustCompile(`(?i)^((un)?licen[cs]e|copying|copyright|notice|patents)([-._].*)?$`)

func (m module) noticesIn(dir string) ([]notice, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var notices []notice
	for _, entry := range entries {
		if entry.IsDir() || !noticeName.MatchString(entry.Name()) || filepath.Ext(entry.Name()) == ".go" {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		title := strings.TrimPrefix(path, m.Dir+string(filepath.Separator))
		notices = append(notices, notice{title: filepath.ToSlash(title), text: string(text)})
	}
	return notices, nil
}

var (
	sqliteVersion  = regexp.MustCompile(`#define SQLITE_VERSION +"([^"]+)"`)
	sqliteBlessing = regexp.MustCompile(`(?s)\*\* The author disclaims copyright.*?more than you give\.`)
)

// sqliteIn describes the copy of SQLite in its driver's module.
func sqliteIn(dir string) (component, error) {
	path := filepath.Join(dir, "sqlite3-binding.h")
	header, err := os.ReadFile(path)
	if err != nil {
		return component{}, err
	}
	match := sqliteVersion.FindSubmatch(header)
	blessing := sqliteBlessing.Find(header)
	if match == nil || blessing == nil {
		return component{}, fmt.Errorf("%s lacks SQLite's version or its notice; see where they have moved", path)
	}
	version := string(match[1])
	return component{
		name:    "SQLite",
		version: version,
		purl:    "pkg:generic/sqlite@" + version,
		licence: "blessing",
		notices: []notice{{title: "sqlite3.h", text: string(blessing)}},
	}, nil
}
