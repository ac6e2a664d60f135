package main

import (
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

// oddCatalog has ODD wherever a catalog may have any text.
const oddCatalog = `
{"schema": "olm.package", "name": "odd", "defaultChannel": "stableODD", "description": "ODD"}
{"schema": "olm.channel", "package": "odd", "name": "stableODD",
 "entries": [{"name": "oneODD"}, {"name": "twoODD", "replaces": "oneODD", "skips": ["goneODD"]}]}
{"schema": "olm.bundle", "package": "odd", "name": "oneODD", "image": "registry.example/odd:1",
 "properties": [{"type": "olm.package", "value": {"packageName": "odd", "version": "1.0.0"}}]}
{"schema": "olm.bundle", "package": "odd", "name": "twoODD", "image": "registry.example/odd:2", "properties": [
 {"type": "olm.package", "value": {"packageName": "odd", "version": "2.0.0"}},
 {"type": "olm.gvk", "value": {"group": "ODD", "version": "ODD", "kind": "ODD"}},
 {"type": "olm.label.required", "value": {"label": "ODD"}},
 {"type": "olm.csv.metadata", "value": {"displayName": "ODD", "annotations": {"description": "ODD"}}}]}
`

const oddSubscription = `{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription, metadata: {name: odd},
  spec: {name: odd, source: main, sourceNamespace: olm}}`

func TestACatalogsTextStaysText(t *testing.T) {
	t.Parallel()
	quoted := string(must.Get(json.Marshal("\x1b[2J\u009b2J\u202e\r\nforged")))
	odd := strings.NewReplacer("ODD", strings.Trim(quoted, `"`))
	files := catalogtest.Files{
		"old/catalog.json":    odd.Replace(oddCatalog),
		"new/catalog.json":    odd.Replace(strings.ReplaceAll(oddCatalog, "twoODD", "threeODD")),
		"broken/catalog.json": odd.Replace(strings.Replace(oddCatalog, `"replaces": "oneODD", `, "", 1)),
		"subscription.yaml":   oddSubscription,
	}
	actsOnATerminal := regexp.MustCompile(`[\x{1b}\x{9b}\x{202e}\r]|(?m)^\s*forged`)

	for _, line := range []string{
		"validate broken", "validate broken -o github", "validate broken -o markdown", "validate broken -o sarif",
		"build broken", "filter old --keep odd/x",
		"diff old new --offline", "diff old new --offline -o markdown", "diff old new --offline -o json",
		"graph odd --catalog old", "graph odd@9.0.0 --catalog old",
		"show odd --catalog old", "show odd --catalog old --since 1.0.0", "show odd --catalog old -o json",
		"show odd --catalog old --explain Other", "search odd --catalog old",
		"resolve --catalog main=old -f subscription.yaml", "resolve --catalog main=old -f subscription.yaml -o name",
		"remove old odd@2.0.0", "promote old odd@1.0.0 fast",
	} {
		t.Run(line, func(t *testing.T) {
			dir := files.Write(t, t.TempDir())
			command := exec.CommandContext(t.Context(), "chandler", strings.Fields(line)...)
			command.Dir = dir
			command.Env = []string{"HOME=" + t.TempDir(), "TMPDIR=" + os.TempDir(), "GORACE=atexit_sleep_ms=0"}
			// Many of these are meant to fail.
			output, _ := command.CombinedOutput()
			if actsOnATerminal.Match(output) || !strings.Contains(string(output), "forged") {
				t.Errorf("got %q", output)
			}
		})
	}
}
