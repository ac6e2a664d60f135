package web

import (
	"fmt"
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
	Width, Height, Spine int
	Rows                 []graphRow
	// Short and Long are each one path of many lines, which is quicker to render than an element for each.
	Short, Long string
}

type graphRow struct {
	Bundle, Version, Note string
	Installable           bool
	Y                     int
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

func layOut(channel *catalogv1.Channel) graph {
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
	g := graph{Spine: margin + len(busyUntil)*laneWidth, Height: len(entries) * rowHeight}
	g.Width = g.Spine + margin
	y := func(row int) int { return row*rowHeight + rowHeight/2 }
	var short, long strings.Builder
	for i, e := range entries {
		g.Rows = append(g.Rows, graphRow{e.GetBundle(), e.GetVersion(), note(channel, e), e.GetInstallable(), y(i)})
		switch to := rowOf[e.GetNext().GetBundle()]; {
		case e.GetNext() == nil:
		case to == i-1:
			fmt.Fprintf(&short, "M%d %dV%d", g.Spine, y(i), y(to))
		default:
			x, bend := g.Spine-(laneOf[to]+1)*laneWidth-4, 8*min(1, max(-1, i-to))
			fmt.Fprintf(&long, "M%[1]d %[3]dH%[7]dQ%[2]d %[3]d %[2]d %[4]dV%[5]dQ%[2]d %[6]d %[7]d %[6]dH%[1]d",
				g.Spine, x, y(i), y(i)-bend, y(to)+bend, y(to), x+8)
		}
	}
	g.Short, g.Long = short.String(), long.String()
	return g
}
