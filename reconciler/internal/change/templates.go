package change

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// maxRenderings is fewer than the controller has workers, and bounds the memory that templates take.
	maxRenderings = 2
	// A chart that has passed a limit is not run again, with the same values, for this long.
	runawayDelay = 10 * time.Minute
)

// Templates runs those of charts, so that no number of bad ones holds up other installs. It is safe for concurrent use.
type Templates struct {
	slots chan struct{}
	// runaways has the error of each rendering that had to be stopped.
	runaways *cache.Expiring
}

// NewTemplates returns one that is running none.
func NewTemplates() *Templates {
	return &Templates{slots: make(chan struct{}, maxRenderings), runaways: cache.NewExpiring()}
}

// ErrNoSlot says that a chart has to wait its turn.
var ErrNoSlot = &install.WaitingError{Reason: "other charts are being rendered", Recheck: 250 * time.Millisecond}

// run returns an [install.BlockedError] for a fault of the chart, or of its values.
func (t *Templates) run(ctx context.Context, b *catalog.Bundle, release chart.Release) (*chart.Output, error) {
	c, err := chart.FromBundle(b)
	if err != nil {
		return nil, blocked("%v", err)
	}
	key := kube.Hash(c) + kube.Hash(release.Values) + release.Namespace
	if fault, isKnown := t.runaways.Get(key); isKnown {
		return nil, blocked("%v", fault)
	}

	select {
	case t.slots <- struct{}{}:
		defer func() { <-t.slots }()
	default:
		return nil, ErrNoSlot
	}
	output, err := c.Render(ctx, release)
	fault, isFault := errors.AsType[*chart.RenderError](err)
	if !isFault {
		return output, err
	}
	if fault.IsPastLimit {
		t.runaways.Set(key, fault, runawayDelay)
	}
	return nil, blocked("%v", fault)
}
