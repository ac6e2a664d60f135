package web

import (
	"fmt"
	"slices"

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
	Edges                []graphEdge
}

type graphRow struct {
	*catalogv1.ChannelEntry
	Y int
	// Edge names the field that allows the row's upgrade.
	Edge string
}

type graphEdge struct {
	Path string
	Long bool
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
	for i, e := range entries {
		g.Rows = append(g.Rows, graphRow{e, y(i), describe.EdgeName(e.GetNext().GetEdge())})
		switch to := rowOf[e.GetNext().GetBundle()]; {
		case e.GetNext() == nil:
		case to == i-1:
			g.Edges = append(g.Edges, graphEdge{Path: fmt.Sprintf("M%d %dV%d", g.Spine, y(i), y(to))})
		default:
			x, bend := g.Spine-(laneOf[to]+1)*laneWidth-4, 8*min(1, max(-1, i-to))
			g.Edges = append(g.Edges, graphEdge{Long: true, Path: fmt.Sprintf("M%[1]d %[3]dH%[7]dQ%[2]d %[3]d %[2]d %[4]dV%[5]dQ%[2]d %[6]d %[7]d %[6]dH%[1]d",
				g.Spine, x, y(i), y(i)-bend, y(to)+bend, y(to), x+8)})
		}
	}
	return g
}
