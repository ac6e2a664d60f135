package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A component is somebody else's work within the program.
type component struct {
	name, version string
	// purl is its package URL.
	purl string
	// licence is an SPDX expression. It is empty where only the notices tell.
	licence string
	notices []notice
}

// A notice is a text that must be passed on with a component.
type notice struct{ title, text string }

// output runs a program with some more variables, and returns what it printed.
func output(variables []string, program string, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), variables...)
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", command, err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(stdout)), nil
}
