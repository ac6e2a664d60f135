//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A pretendNode is a directory that the example's installer takes for a node. containerd reads its configuration.
type pretendNode struct {
	*testing.T
	dir string
}

func newPretendNode(t *testing.T, configuration string) pretendNode {
	n := pretendNode{T: t, dir: t.TempDir()}
	catalogtest.Files{
		"real.toml":                    configuration,
		"bin/runsc":                    "",
		"bin/containerd-shim-runsc-v1": "",
	}.Write(t, n.dir)
	must.Do(os.Symlink("real.toml", n.dir+"/config.toml"))

	// The script stays in its own namespaces, and ends where it would wait.
	script := string(must.Get(os.ReadFile(fixture.Root(t, "examples", "gvisor", "installer", "install.sh"))))
	script = strings.NewReplacer("nsenter -t 1 -m -- ", "", "exec sleep inf", "").Replace(script)
	must.Do(os.WriteFile(n.dir+"/install.sh", []byte(script), 0o600))
	return n
}

func (n pretendNode) run(argument string, settings ...string) (output string, err error) {
	command := exec.Command("busybox", "sh", n.dir+"/install.sh", argument)
	command.Env = append(os.Environ(), "HOST_ROOT=", "TMPDIR="+n.TempDir(), "DONE_FILE="+n.dir+"/done",
		"PROGRAMS="+n.dir+"/bin", "INSTALL_DIR="+n.dir+"/gvisor", "CONTAINERD_CONFIG="+n.dir+"/config.toml",
		"RESTART_COMMAND=echo restarted", "CHECK_COMMAND=true")
	command.Env = append(command.Env, settings...)
	printed, err := command.CombinedOutput()
	return string(printed), err
}

func (n pretendNode) expectRun(argument, wantOutput string) {
	n.Helper()
	if output, err := n.run(argument); err != nil || output != wantOutput {
		n.Fatalf("install.sh %s: %v\n%s", argument, err, output)
	}
}

func (n pretendNode) configuration() string {
	return string(must.Get(os.ReadFile(n.dir + "/real.toml")))
}

func TestInstallerRestoresEachByte(t *testing.T) {
	const later = "[debug]\n  level = \"warn\""
	for name, c := range map[string]struct{ original, addedSince string }{
		"plain":              {"version = 2\n", ""},
		"no last line end":   {"version = 2", ""},
		"Windows line ends":  {"# Ours.\r\nversion = 2\r\n\r\n", ""},
		"edited since":       {"version=2\n\n\n", later},
		"containerd's whole": {string(must.Get(exec.Command("containerd", "config", "default").Output())), ""},
	} {
		t.Run(name, func(t *testing.T) {
			n := newPretendNode(t, c.original)
			n.expectRun("", "restarted\n")
			n.expectRun("", "")
			dump, _ := fixture.Run(t, "containerd", "--config", n.dir+"/config.toml", "config", "dump")
			if !strings.Contains(dump, "io.containerd.runsc.v1") || !strings.Contains(dump, "runtimes.runc]") {
				t.Fatalf("containerd reads:\n%s", dump)
			}

			must.Do(os.WriteFile(n.dir+"/real.toml", []byte(n.configuration()+c.addedSince), 0o600))
			n.expectRun("undo", "restarted\n")
			n.expectRun("undo", "")
			if got := n.configuration(); got != c.original+c.addedSince {
				t.Errorf("got %q", got)
			}
			if left := must.Get(filepath.Glob(n.dir + "/*gvisor")); left != nil {
				t.Errorf("it leaves %v", left)
			}
		})
	}
}

func TestInstallerChangesNothingWhenItFails(t *testing.T) {
	const theirs = "version = 2\n[plugins.\"io.containerd.grpc.v1.cri\".containerd.runtimes.runsc]\n"
	for want, c := range map[string]struct{ original, setting string }{
		"not of version 2 or 3":   {"root = \"/data\"\n", ""},
		"a handler runsc already": {theirs, ""},
		"would refuse":            {"version = 2\n[unclosed\n", ""},
		"only one of the lines":   {"version = 2\n# END gVisor\n", ""},
		"did not come back":       {"version = 2\n", "RESTART_COMMAND=false"},
	} {
		n := newPretendNode(t, c.original)
		output, err := n.run("", c.setting)
		if err == nil || !strings.Contains(output, want) || n.configuration() != c.original {
			t.Errorf("want %q; got %v, %q and the configuration %q", want, err, output, n.configuration())
		}
	}
}
