package web

import (
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// The graph has a row for each version, like a commit log, so it grows only
// downward. An upgrade to the row above is drawn on the spine. All longer ones
// to one version share a lane beside it, which keeps hundreds of them to a few lines.
const (
	rowHeight = 28
	laneWidth = 10
	maxLanes  = 6
	margin    = 12
)

type graph struct {
	Width, Height int
	Rows          []graphRow
	// Each is one path of many lines or dots, which is quicker to render than an element for each.
	Short, Long, Installable, Skipped string
}

type graphRow struct {
	Link, Version, Note string
	Shown               bool
}

func note(channel *catalogv1.Channel, e *catalogv1.ChannelEntry) string {
	var notes []string
	if e.GetDeprecation() != "" {
		notes = append(notes, "deprecated")
	}
	switch next := e.GetNext(); {
	case e.GetBundle() == channel.GetHead():
		notes = append(notes, "head")
	case next == nil:
		notes = append(notes, "no upgrade")
	case next.GetEdge() != catalogv1.EdgeKind_EDGE_KIND_REPLACES:
		notes = append(notes, "→ "+next.GetVersion()+" by "+describe.EdgeName(next.GetEdge()))
	}
	return strings.Join(notes, " · ")
}

// layOut draws a channel, with the row of the bundle that the page shows marked.
func layOut(channel *catalogv1.Channel, shown string) graph {
	entries := channel.GetEntries()
	rowOf := map[string]int{}
	for i, e := range entries {
		rowOf[e.GetBundle()] = i
	}
	// farthest holds, for each row, the last row that jumps to it.
	farthest := make([]int, len(entries))
	for i, e := range entries {
		if to := rowOf[e.GetNext().GetBundle()]; e.GetNext() != nil && to != i-1 {
			farthest[to] = max(farthest[to], i)
		}
	}
	laneOf, busyUntil := map[int]int{}, []int{}
	for to, last := range farthest {
		if last == 0 {
			continue
		}
		lane := slices.IndexFunc(busyUntil, func(row int) bool { return row < to })
		if lane < 0 && len(busyUntil) < maxLanes {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		} else if lane < 0 {
			lane = slices.Index(busyUntil, slices.Min(busyUntil))
		}
		laneOf[to], busyUntil[lane] = lane, last
	}
	spine := margin + len(busyUntil)*laneWidth
	g := graph{Width: spine + margin, Height: len(entries) * rowHeight}
	y := func(row int) int { return row*rowHeight + rowHeight/2 }
	var short, long, installable, skipped strings.Builder
	for i, e := range entries {
		link := "?channel=" + url.QueryEscape(channel.GetName()) + "&version=" + url.QueryEscape(e.GetBundle())
		g.Rows = append(g.Rows, graphRow{link, e.GetVersion(), note(channel, e), e.GetBundle() == shown})
		dots := &skipped
		if e.GetInstallable() {
			dots = &installable
		}
		fmt.Fprintf(dots, "M%d %dm-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0-9 0", spine, y(i))
		switch to := rowOf[e.GetNext().GetBundle()]; {
		case e.GetNext() == nil:
		case to == i-1:
			fmt.Fprintf(&short, "M%d %dV%d", spine, y(i), y(to))
		default:
			x, bend := spine-(laneOf[to]+1)*laneWidth-4, 8*min(1, max(-1, i-to))
			fmt.Fprintf(&long, "M%[1]d %[3]dH%[7]dQ%[2]d %[3]d %[2]d %[4]dV%[5]dQ%[2]d %[6]d %[7]d %[6]dH%[1]d",
				spine, x, y(i), y(i)-bend, y(to)+bend, y(to), x+8)
		}
	}
	g.Short, g.Long, g.Installable, g.Skipped = short.String(), long.String(), installable.String(), skipped.String()
	return g
}
