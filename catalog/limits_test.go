package catalog_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestAManifestPastTheLimitIsRefused(t *testing.T) {
	// Memory that is never touched costs nothing.
	_, err := catalog.NewManifest(make([]byte, 256<<20+1))
	if err == nil || !strings.Contains(err.Error(), "larger than 256 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAStoredManifestDoesNotExpandPastTheLimit(t *testing.T) {
	// A frame's header gives its size, so the test needs no content.
	header := zstd.Header{WindowSize: 1 << 20, HasFCS: true, FrameContentSize: 256<<20 + 1}
	stored := catalog.Manifest{Size: 2, Compressed: must.Get(header.AppendTo(nil))}

	_, err := stored.JSON()
	if !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestAConstraintPastTheLimitIsRefused(t *testing.T) {
	const rule = `{"cel":{"rule":"true"}}`
	read := func(size int) error {
		padded := strings.Repeat(" ", size-len(rule)) + rule
		_, _, err := catalog.Property{Type: catalog.TypeConstraint, Value: []byte(padded)}.Requirement()
		return err
	}

	if err := read(128 << 10); err != nil {
		t.Errorf("at the limit, got %v", err)
	}
	err := read(128<<10 + 1)
	if err == nil || !strings.Contains(err.Error(), "larger than 128 KiB") {
		t.Errorf("past the limit, got %v", err)
	}
}

func TestARulePastItsLimitIsNamed(t *testing.T) {
	rule := fmt.Sprintf("'%s'.contains('%[1]s')", strings.Repeat("x", 3200))
	c := catalogtest.Parse(fmt.Sprintf("app/stable 1.0.0 constraint=`{\"cel\":{\"rule\":%q}}`", rule))
	if got := c.UnmetRequirements().String(); !strings.Contains(got, "the limit of 100000 cost units") {
		t.Errorf("got %s", got)
	}
}

// A walk from each version to the head would allocate for each of its hops.
func TestADiffOfALongChannelAllocatesInProportion(t *testing.T) {
	allocations := func(versions int) float64 {
		var text strings.Builder
		for i := range versions {
			fmt.Fprintf(&text, "app/stable 1.%d.0 replaces=1.%d.0\n", i+1, i)
		}
		before, after := catalogtest.Parse(text.String()), catalogtest.Parse(text.String())
		return testing.AllocsPerRun(1, func() { catalog.Diff(before, after) })
	}
	if few, many := allocations(30), allocations(300); many > 15*few {
		t.Errorf("ten times the versions take %v allocations in place of %v", many, few)
	}
}
