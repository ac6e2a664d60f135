// Package version says which build of Chandler is running.
package version

import "runtime/debug"

const module = "github.com/chandler-dev/chandler"

// stamped is set by the linker in release builds.
var stamped string

// String returns the version, or "devel" for a build that has none.
func String() string {
	if stamped != "" {
		return stamped
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
			if m.Path == module && m.Version != "" && m.Version != "(devel)" {
				return m.Version
			}
		}
	}
	return "devel"
}
