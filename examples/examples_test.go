package examples_test

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// compile returns a command for one of the programs, run from the top of the repository.
func compile(t *testing.T, name string, env ...string) func(args ...string) *exec.Cmd {
	t.Helper()
	program := filepath.Join(t.TempDir(), name)
	build := exec.CommandContext(t.Context(), "go", "build", "-ldflags=-s -w", "-o", program, "./"+name)
	build.Env = append(os.Environ(), env...)
	expect(t, build)
	return func(args ...string) *exec.Cmd {
		command := exec.CommandContext(t.Context(), program, args...)
		command.Dir = ".."
		return command
	}
}

func expect(t *testing.T, command *exec.Cmd, wants ...string) {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	for _, want := range wants {
		if !strings.Contains(string(output), want) {
			t.Errorf("%s does not print %q:\n%s", command, want, output)
		}
	}
}

// start returns a function that waits for the next line with some prefix.
func start(t *testing.T, command *exec.Cmd) (next func(prefix string) string) {
	t.Helper()
	stdout, err := command.StdoutPipe()
	if command.Stderr = t.Output(); err == nil {
		err = command.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	// The end of the test's context kills it.
	t.Cleanup(func() { _ = command.Wait() })
	lines := bufio.NewScanner(stdout)
	return func(prefix string) string {
		for lines.Scan() {
			if strings.HasPrefix(lines.Text(), prefix) {
				return lines.Text()
			}
		}
		t.Fatalf("%s ended before it printed %q", command, prefix)
		return ""
	}
}

func TestEmbeddingPrograms(t *testing.T) {
	t.Parallel()
	db, build := filepath.Join(t.TempDir(), "catalog.db"), compile(t, "build")
	expect(t, build(db, "examples/bundles"), "greeter gvisor kata")

	serve := compile(t, "serve")(db)
	var address, pages string
	if _, err := fmt.Sscanf(start(t, serve)("gRPC"), "gRPC on %s and pages at %s", &address, &pages); err != nil {
		t.Fatal(err)
	}
	response, err := http.Get(pages)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if page, err := io.ReadAll(response.Body); err != nil || !strings.Contains(string(page), `href="packages/greeter"`) {
		t.Errorf("the grid has no relative link to greeter: %v\n%s", err, page)
	}

	watch := start(t, compile(t, "watch", "CGO_ENABLED=0")(address))
	watch("greeter is at 1.0.0")
	expect(t, build(db, "examples/bundles", "examples/next"))
	if err := serve.Process.Signal(syscall.SIGHUP); err != nil {
		t.Fatal(err)
	}
	watch("greeter is at 1.1.0")

	expect(t, compile(t, "resolve")(db, "greeter", "~1.0"), "greeter.v1.0.0: ", "phrasebook.v1.0.0: ")
}

func TestDemo(t *testing.T) {
	t.Parallel()
	expect(t, compile(t, "demo")(), "RuntimeClass crun", "Deployment operators/greeter", "greeter.v1.1.0: ", "Pods need a node", "export KUBECONFIG=")
}
