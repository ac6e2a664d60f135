package chart

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	maxOutput      = 32 << 20
	// maxStack has room for the 1,000 nested includes that Helm allows. Helm sets no such limit on tpl.
	maxStack = 8 << 20
)

// exitOutOfMemory is how a renderer says that it has passed [maxMemory].
const exitOutOfMemory = 3

// A Release is what a chart is rendered for.
type Release struct {
	Name, Namespace string
	// Revision is 1 by default.
	Revision  int
	IsUpgrade bool
	// Values are laid over the chart's own. They are a JSON object, or empty.
	Values json.RawMessage `json:",omitempty"`

	// KubeVersion is that of Helm's own libraries by default.
	KubeVersion string
	// APIs are each written as "apps/v1" or "apps/v1/Deployment". Unless
	// HasAllAPIs is set, they are served besides the groups that Helm knows.
	APIs       []string
	HasAllAPIs bool
	// Lookup answers a template with an object or a list. If it is nil, or returns nothing, nothing is found.
	Lookup func(context.Context, Query) (json.RawMessage, error) `json:"-"`

	// Manifest, if set, is what Helm has rendered already. No template is then run.
	Manifest string
	// Timeout is half a minute by default.
	Timeout time.Duration
}

// A Query asks for one object or, with no name, for all of a kind.
type Query struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

func (q Query) String() string {
	text := q.Kind + " " + q.Name
	if q.Name == "" {
		text = "every " + q.Kind
	}
	if q.Namespace != "" {
		text += " in " + q.Namespace
	}
	return text
}

// Output is what a chart has been rendered to.
type Output struct {
	// Objects are in the order to apply them. Hooks are among them.
	Objects []json.RawMessage `json:"objects"`
	// Notes is the chart's NOTES.txt.
	Notes string `json:"notes,omitempty"`
	// Generated has the values in the objects that another rendering would not repeat, such as passwords.
	Generated []string `json:"generated,omitempty"`
	// Lookups lists what the templates have asked for.
	Lookups  []Query  `json:"lookups,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// A RenderError is a fault of a chart, or of its values.
type RenderError struct {
	// Chart has the name and the version.
	Chart string
	Fault string
	// IsPastLimit is set if rendering had to be stopped.
	IsPastLimit bool
}

func (e *RenderError) Error() string {
	return fmt.Sprintf("the chart %s cannot be rendered: %s", e.Chart, e.Fault)
}

// The renderer reads a request. It then writes messages, and reads an answer to each that is a query.
type (
	request struct {
		Archive []byte
		Release Release
	}
	message struct {
		Query       *Query
		Output      *Output
		Fault       string
		IsPastLimit bool
	}
)

// Render reads nothing but the chart, and what Lookup gives it. An error of that is returned as it is.
func (c *Chart) Render(ctx context.Context, release Release) (*Output, error) {
	var err error
	release.Values, err = MergeValues(c.Values, release.Values)
	if err != nil {
		return nil, err
	}
	last, err := runChild(ctx, request{Archive: c.Archive, Release: release})
	if err != nil {
		return nil, err
	}
	if last.Output == nil {
		return nil, &RenderError{Chart: c.Name + " " + c.Version, Fault: last.Fault, IsPastLimit: last.IsPastLimit}
	}
	return last.Output, nil
}

// runChild returns the renderer's last message or, if it has died, one that says why.
func runChild(parent context.Context, r request) (message, error) {
	program, err := os.Executable()
	if err != nil {
		return message{}, err
	}
	timeout := cmp.Or(r.Release.Timeout, defaultTimeout)
	ctx, cancel := context.WithTimeout(parent, timeout)
	defer cancel()

	var stderr bytes.Buffer
	child := exec.CommandContext(ctx, program)
	child.Env = []string{childVariable + "=1", "GORACE=atexit_sleep_ms=0"}
	child.Stderr = &stderr
	stdin, err := child.StdinPipe()
	if err != nil {
		return message{}, err
	}
	stdout, err := child.StdoutPipe()
	if err != nil {
		return message{}, err
	}
	if err := child.Start(); err != nil {
		return message{}, err
	}

	last, errTalk := talk(ctx, r, stdin, stdout)
	if !errors.Is(errTalk, errChildGone) {
		cancel()
		// It has said all that it had to, and how it ends no longer matters.
		_ = child.Wait()
		return last, errTalk
	}
	errExit := child.Wait()
	if parent.Err() != nil {
		return message{}, parent.Err()
	}
	if ctx.Err() != nil {
		fault := fmt.Sprintf("it takes more than %s; look for a template that loops for ever", timeout)
		return message{Fault: fault, IsPastLimit: true}, nil
	}
	return explainDeath(errExit, stderr.String())
}

var errChildGone = errors.New("the renderer has ended")

// talk sends a request, and answers queries until there is a result.
func talk(ctx context.Context, r request, stdin io.Writer, stdout io.Reader) (message, error) {
	toChild := json.NewEncoder(stdin)
	fromChild := json.NewDecoder(stdout)
	if err := toChild.Encode(r); err != nil {
		return message{}, errChildGone
	}
	for {
		var m message
		if err := fromChild.Decode(&m); err != nil {
			return message{}, errChildGone
		}
		if m.Query == nil {
			return m, nil
		}

		var answer json.RawMessage
		if r.Release.Lookup != nil {
			var err error
			answer, err = r.Release.Lookup(ctx, *m.Query)
			if err != nil {
				return message{}, fmt.Errorf("the chart looks up %s: %w", m.Query, err)
			}
		}
		if err := toChild.Encode(answer); err != nil {
			return message{}, errChildGone
		}
	}
}

func explainDeath(errExit error, stderr string) (message, error) {
	exit, hasExited := errors.AsType[*exec.ExitError](errExit)
	switch {
	case hasExited && exit.ExitCode() == exitOutOfMemory, strings.Contains(stderr, "out of memory"):
		const format = "it needs more than %d MiB of memory; look for a template that prints or recurses without end"
		return message{Fault: fmt.Sprintf(format, maxMemory>>20), IsPastLimit: true}, nil
	case strings.Contains(stderr, "stack overflow"):
		const fault = "a template recurses without end; look for a tpl that renders itself"
		return message{Fault: fault, IsPastLimit: true}, nil
	default:
		firstLine, _, _ := strings.Cut(stderr, "\n")
		return message{}, fmt.Errorf("%w: %s", cmp.Or(errExit, errChildGone), firstLine)
	}
}
