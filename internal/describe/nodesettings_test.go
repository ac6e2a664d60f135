package describe

import (
	"strings"
	"testing"
)

func TestEachOfKatasHandlersHasItsOwnSettings(t *testing.T) {
	for handler, wants := range map[string][]string{
		"kata":                {`runtime_path = "/opt/kata/bin/`},
		"kata-clh":            {`ConfigPath = "/opt/kata/share/defaults/kata-containers/configuration-clh.toml"`},
		"kata-fc":             {`configuration-fc.toml"`, `snapshotter = "devmapper"`},
		"kata-clh-runtime-rs": {"/opt/kata/runtime-rs/bin/", "/runtime-rs/configuration-clh-runtime-rs.toml"},
	} {
		runtime, _ := guessRuntime(handler)
		content := runtime.nodeSettings(handler)[0].GetContent()
		for _, want := range wants {
			if !strings.Contains(content, want) {
				t.Errorf("%s: want %s in:\n%s", handler, want, content)
			}
		}
	}
}
