package main

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// staticLibraries are what the C compiler links into a static program.
var staticLibraries = []struct{ file, licence string }{
	{"libc.a", "LGPL-2.1-or-later"},
	{"libgcc.a", "GPL-3.0-or-later WITH GCC-exception-3.1"},
}

// cLibraries asks Debian's package manager where a compiler's libraries come from.
func cLibraries(compiler string) ([]component, error) {
	var components []component
	for _, library := range staticLibraries {
		path, err := output(nil, compiler, "-print-file-name="+library.file)
		if err != nil {
			return nil, err
		}
		c, err := debianPackageOf(path)
		if err != nil {
			return nil, fmt.Errorf("cannot tell the terms of %s; release with Debian's compilers: %w", path, err)
		}
		c.licence = library.licence
		components = append(components, c)
	}
	return components, nil
}

func debianPackageOf(path string) (component, error) {
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return component{}, err
	}
	owner, err := output(nil, "dpkg-query", "--search", path)
	if err != nil {
		return component{}, err
	}
	qualifiedName, _, _ := strings.Cut(owner, ": ")
	const format = "--showformat=${Package} ${Version} ${source:Package} ${source:Version}"
	described, err := output(nil, "dpkg-query", "--show", format, qualifiedName)
	if err != nil {
		return component{}, err
	}
	var name, version, source, sourceVersion string
	if _, err := fmt.Sscan(described, &name, &version, &source, &sourceVersion); err != nil {
		return component{}, fmt.Errorf("dpkg-query printed %q: %w", described, err)
	}

	notices, err := debianNotices(name)
	if err != nil {
		return component{}, err
	}
	const origin = "It is linked statically, and unchanged. For its source, run: apt-get source %s=%s\n" +
		"To link Chandler with another version of it, run make build in Chandler's source."
	return component{
		name:    source,
		version: sourceVersion,
		purl:    "pkg:deb/debian/" + name + "@" + url.QueryEscape(version),
		notices: slices.Insert(notices, 0, notice{title: "source", text: fmt.Sprintf(origin, source, sourceVersion)}),
	}, nil
}

var commonLicence = regexp.MustCompile(`/usr/share/common-licenses/[\w.-]*\w`)

// debianNotices returns a package's copyright file, and the licences that it only refers to.
func debianNotices(name string) ([]notice, error) {
	copyright, err := os.ReadFile(filepath.Join("/usr/share/doc", name, "copyright"))
	if err != nil {
		return nil, err
	}
	notices := []notice{{title: "copyright", text: string(copyright)}}

	paths := commonLicence.FindAllString(string(copyright), -1)
	slices.Sort(paths)
	for _, path := range slices.Compact(paths) {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		notices = append(notices, notice{title: path, text: string(text)})
	}
	return notices, nil
}
