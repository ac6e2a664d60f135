package bundle_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestAFilePastTheLimitIsRefusedByItsSize(t *testing.T) {
	operator := catalogtest.Operator{Package: "widget", Version: "1.0.0"}.With("manifests/large.yaml", "")
	dir := operator.Bundle().Write(t, t.TempDir())
	// Were these zeros parsed, the fault would be another.
	must.Do(os.Truncate(filepath.Join(dir, "manifests", "large.yaml"), 256<<20+1))

	_, findings := new(bundle.Reader).Read(os.DirFS(dir), "widget")
	const want = "large.yaml: error: the file is larger than the limit of 256 MiB"
	if !strings.Contains(findings.String(), want) {
		t.Errorf("got %s", findings)
	}
}
