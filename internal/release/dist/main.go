// Dist writes the archives of a release, their SBOMs and their checksums, for make dist.
// The same input gives the same bytes, wherever and whenever it runs.
//
//	dist -version VERSION -time SECONDS -out DIRECTORY PROGRAM=COMPILER...
//
// Each program's directory holds what goes into its archive. COMPILER is the C compiler that linked it.
package main

import (
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A release is one build of Chandler, for one architecture.
type release struct {
	version, arch string
	// time is that of the commit.
	time time.Time
	// dir holds the program, and what is shipped beside it.
	dir        string
	components []component
}

func main() {
	version := flag.String("version", "", "the version of the release")
	seconds := flag.Int64("time", 0, "the time of the release, in seconds since 1970")
	out := flag.String("out", "dist", "the directory to write to")
	flag.Parse()

	if err := run(release{version: *version, time: time.Unix(*seconds, 0).UTC()}, flag.Args(), *out); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run(common release, args []string, out string) error {
	if common.version == "" {
		return errors.New("the release has no version; outside a git clone, run make dist VERSION=v1.2.3")
	}
	var releases []release
	for _, arg := range args {
		program, compiler, ok := strings.Cut(arg, "=")
		if !ok {
			return fmt.Errorf("%q is not of the form PROGRAM=COMPILER", arg)
		}
		r, err := inspect(common, program, compiler)
		if err != nil {
			return fmt.Errorf("%s: %w", program, err)
		}
		releases = append(releases, r)
	}
	return writeAll(out, releases)
}

// inspect completes a release with what a program was made from.
func inspect(r release, program, compiler string) (release, error) {
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return release{}, err
	}
	settings := map[string]string{}
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	r.arch = settings["GOARCH"]
	r.dir = filepath.Dir(program)

	modules, err := goComponents(info.Path, r.arch, settings["-tags"])
	if err != nil {
		return release{}, err
	}
	libraries, err := cLibraries(compiler)
	if err != nil {
		return release{}, err
	}
	r.components = slices.Concat(modules, libraries)
	return r, nil
}
