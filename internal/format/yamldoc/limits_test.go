package yamldoc_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
)

func TestAFilePastTheLimitIsRefused(t *testing.T) {
	const size = 1<<30 + 1
	dir := t.TempDir()
	sparse := must.Get(os.Create(filepath.Join(dir, "large.yaml")))
	defer sparse.Close()
	must.Do(sparse.Truncate(size))

	errs := map[string]error{}
	_, errs["by name"] = yamldoc.ReadFile(os.DirFS(dir), "large.yaml")
	_, errs["open"] = yamldoc.Read(sparse)
	// A pipe has no size, so the whole gibibyte has to be read.
	if os.Getenv("CHANDLER_FULL") != "" {
		_, errs["a pipe"] = yamldoc.Read(pipeOfZeros(t, size))
	}

	for way, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "limit of 1024 MiB") {
			t.Errorf("%s: got %v", way, err)
		}
	}
}

func pipeOfZeros(t *testing.T, size int) *os.File {
	reader, writer, err := os.Pipe()
	must.Do(err)
	t.Cleanup(func() { reader.Close() })
	go func() {
		defer writer.Close()
		_, _ = writer.Write(make([]byte, size))
	}()
	return reader
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	// nested returns a number inside so many levels: one mapping, and then lists.
	nested := func(levels int) string { return strings.Repeat("[", levels-1) + "0" + strings.Repeat("]", levels-1) }
	const inStrings = `{"[":"\"[[\\","]]":`
	cases := []struct{ format, atLimit, pastLimit, want string }{
		{"YAML", "a: " + nested(1000), "a: " + nested(1001), "nested more than 1000 levels"},
		{"JSON", `{"a":` + nested(1000) + "}", `{"a":` + nested(1001) + "}", "nested more than 1000 levels"},
		{"JSON with quoted brackets", inStrings + nested(1000) + "}", inStrings + nested(9000) + "}", "1000 levels"},
		{"JSON past its library's limit", "{}", `{"a":` + nested(10_001) + "}", "nested more than 1000 levels"},
	}

	for _, c := range cases {
		_, err := yamldoc.Parse("f", []byte(c.atLimit))
		if err != nil {
			t.Errorf("%s at the limit: got %v", c.format, err)
		}
		_, err = yamldoc.Parse("f", []byte(c.pastLimit))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s past the limit: got %v", c.format, err)
		}
	}
}
