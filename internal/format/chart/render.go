package chart

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"
)

// Helm's engine has no limits, and a template cannot be stopped once it runs. So the running program is
// started again, and renders as it is initialised. That works in any program that imports this package.

// childVariable makes a process a renderer.
const childVariable = "CHANDLER_RENDER_CHART"

// The limits on one rendering. The largest real chart prints 4.5 MB, in under a second.
const (
	defaultTimeout = 30 * time.Second
	maxMemory      = 512 << 20
	maxStack       = 64 << 20
	maxOutput      = 32 << 20
)

// exitOutOfMemory is how a renderer says that it has passed [maxMemory].
const exitOutOfMemory = 3

// A Release is what a chart is rendered for.
type Release struct {
	Name, Namespace string
	// KubeVersion is that of Helm's own libraries by default.
	KubeVersion string
	// Timeout is half a minute by default.
	Timeout time.Duration
}

type request struct {
	Archive []byte
	Release Release
}

type reply struct {
	Files []File
	Error string
}

// A File is the output of a template, or one of the chart's CRDs.
type File struct{ Name, Text string }

// Render renders the chart with its default values. It reads nothing but the chart.
func (c *Chart) Render(ctx context.Context, release Release) ([]File, error) {
	files, err := c.renderInChild(ctx, release)
	if err != nil {
		return nil, fmt.Errorf("the chart %s %s cannot be rendered: %w", c.Name, c.Version, err)
	}
	return files, nil
}

func (c *Chart) renderInChild(parent context.Context, release Release) ([]File, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(request{Archive: c.Archive, Release: release})
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(release.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()

	child := exec.CommandContext(ctx, program)
	child.Env = []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}
	child.Stdin = bytes.NewReader(input)
	output, err := child.Output()
	exit, hasExited := errors.AsType[*exec.ExitError](err)
	switch {
	case parent.Err() != nil:
		return nil, parent.Err()
	case ctx.Err() != nil:
		return nil, fmt.Errorf("it takes more than %s; look for a template that loops for ever", timeout)
	case hasExited && exit.ExitCode() == exitOutOfMemory:
		const format = "it needs more than %d MiB of memory; look for a template that prints or recurses without end"
		return nil, fmt.Errorf(format, maxMemory>>20)
	case hasExited && bytes.Contains(exit.Stderr, []byte("stack overflow")):
		return nil, errors.New("a template recurses without end; look for a tpl that renders itself")
	case hasExited:
		firstLine, _, _ := strings.Cut(string(exit.Stderr), "\n")
		return nil, fmt.Errorf("the renderer has ended with %w: %s", err, firstLine)
	case err != nil:
		return nil, err
	}

	var result reply
	if err := json.Unmarshal(output, &result); err != nil {
		return nil, fmt.Errorf("the renderer's reply is unreadable: %w", err)
	}
	if result.Error != "" {
		return nil, errors.New(result.Error)
	}
	return result.Files, nil
}
