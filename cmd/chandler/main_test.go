package main

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){
		"chandler": main,
		"opm":      main,
		mortalName: runUntilKilled,
		probeName:  main,
	})
}

// TestScripts runs each story in testdata. A script finds the project's
// examples under $EXAMPLES.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata",
		UpdateScripts:       *update,
		RequireExplicitExec: true,
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits":      exits,
			"eventually": eventually,
			"address":    address,
			"identity": func(ts *testscript.TestScript, _ bool, args []string) {
				writeIdentity(ts, args[0], servertest.NewIdentity(t))
			},
		},
		Setup: func(env *testscript.Env) error {
			env.Setenv("EXAMPLES", examples)
			env.Setenv("HOME", env.WorkDir)
			// The race detector would otherwise wait a second as each command exits.
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
	})
}

// exits is "exits STATUS COMMAND ARG...": exec, with a check of the exact status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	status := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(status) != args[0] {
		ts.Fatalf("exit status %d, want %s", status, args[0])
	}
}

// eventually is exec, repeated until it succeeds.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	deadline := time.Now().Add(time.Minute)
	for {
		err := ts.Exec(args[0], args[1:]...)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			ts.Fatalf("%v", err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

// address sets a variable to a free address on loopback.
func address(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv(args[0], servertest.FreeAddress())
}

// writeIdentity is "identity NAME": it writes a self-signed certificate for loopback to NAME.crt and NAME.key.
func writeIdentity(ts *testscript.TestScript, name string, identity servertest.Identity) {
	ts.Check(os.WriteFile(ts.MkAbs(name+".crt"), identity.Certificate, 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(name+".key"), identity.Key, 0o600))
}
