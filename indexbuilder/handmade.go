package indexbuilder

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/internal/files/filetree"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// This file looks for signs that somebody has added to a catalog's files, and parses as few of them as it can.

// usualFile is the file in a package's own directory that a build writes.
const usualFile = "catalog.json"

// holdsOnlyGenerated reports whether each file of a directory is the usual one of a chosen package,
// and has nothing but that package, its channels and its bundles.
func holdsOnlyGenerated(ctx context.Context, dir string, chosen func(packageName string) bool) bool {
	fsys := os.DirFS(dir)
	names, err := filetree.Files(fsys)
	if err != nil {
		return false
	}

	generated, err := parallel.Map(ctx, names, func(name string) (bool, error) {
		packageName, isUsual := strings.CutSuffix(name, "/"+usualFile)
		if !isUsual || !chosen(packageName) {
			return false, nil
		}
		data, err := yamldoc.ReadFile(fsys, name)
		if err != nil {
			return false, err
		}
		return isGenerated(data, packageName), nil
	})
	return err == nil && !slices.Contains(generated, false)
}

// changingPackages reads, from a directory that [holdsOnlyGenerated], the packages that a build gives other text.
// A build can lose nothing of the rest.
func changingPackages(ctx context.Context, dir string, built *catalog.Catalog) (*catalog.Catalog, error) {
	found, err := parallel.Map(ctx, built.Packages, func(p *catalog.Package) ([]*catalog.Package, error) {
		path := filepath.Join(dir, p.Name, usualFile)
		existing, err := os.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}

		var wanted bytes.Buffer
		if err := fbc.Write(&wanted, &catalog.Catalog{Packages: []*catalog.Package{p}}, fbc.JSON); err != nil {
			return nil, err
		}
		if bytes.Equal(existing, wanted.Bytes()) {
			return nil, nil
		}
		// A build mends what is faulty there.
		c, _ := fbc.Parse(path, existing)
		return c.Packages, nil
	})
	return catalog.New(slices.Concat(found...)), err
}

// isGenerated goes by the indentation that a build writes, so it is false for a file in any other style.
func isGenerated(data []byte, packageName string) bool {
	for len(data) > 0 {
		document, rest, isClosed := bytes.Cut(data, []byte("\n}"))
		if !isClosed || !isPartOf(document, packageName) {
			return false
		}
		data = bytes.TrimLeft(rest, "\r\n")
	}
	return true
}

// isPartOf reports whether a text is one document: a package, or one of its channels or bundles.
func isPartOf(document []byte, packageName string) bool {
	has := func(key, value string) bool { return bytes.Contains(document, []byte("\n    \""+key+`": "`+value+`"`)) }
	startsAs := func(schema string) bool {
		return bytes.HasPrefix(document, []byte("{\n    "+`"schema": "`+schema+`"`))
	}
	switch {
	case bytes.Contains(document, []byte("\n{")):
		return false
	case startsAs("olm.package"):
		return has("name", packageName)
	case startsAs("olm.channel"), startsAs("olm.bundle"):
		return has("package", packageName)
	default:
		return false
	}
}

// hasOwnComments reports whether a directory has a comment on the result's
// packages that would be lost if the source's files took the place of its own.
func hasOwnComments(dir string, existing *catalog.Catalog, result Result) bool {
	isBuilt := func(item string) bool { return result.Catalog.Package(item) != nil }
	// The comments of a package that is removed go with it.
	removed := generatedFiles(withoutItems(existing, isBuilt))
	for file := range generatedFiles(withoutItems(existing, func(item string) bool { return !isBuilt(item) })) {
		delete(removed, file)
	}

	fsys := os.DirFS(dir)
	names, _ := filetree.Files(fsys)
	return slices.ContainsFunc(names, func(name string) bool {
		mayHaveComments := filetree.IsDataFile(name) && filepath.Ext(name) != ".json"
		if !mayHaveComments || removed[filetree.Join(dir, name)] {
			return false
		}
		return lacksComment(os.DirFS(result.Layout), fsys, name)
	})
}

// lacksComment reports whether the source's file lacks a comment that the target's file of that name has.
// It may take a part of some text for a comment, which only makes a build more careful.
func lacksComment(source, target fs.FS, name string) bool {
	// A file that cannot be read has no comments.
	theirs, _ := yamldoc.ReadFile(source, name)
	ours, _ := yamldoc.ReadFile(target, name)
	counts := map[string]int{}
	for _, comment := range commentsIn(theirs) {
		counts[comment]++
	}
	for _, comment := range commentsIn(ours) {
		if counts[comment] == 0 {
			return true
		}
		counts[comment]--
	}
	return false
}

func commentsIn(data []byte) []string {
	var comments []string
	for line := range bytes.Lines(data) {
		if _, comment, found := bytes.Cut(line, []byte("#")); found {
			comments = append(comments, string(bytes.TrimSpace(comment)))
		}
	}
	return comments
}
