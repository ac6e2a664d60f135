package web

import (
	"cmp"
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
	// laneGap is the extra room between the spine and the first lane.
	laneGap      = 4
	cornerRadius = 8
)

// noUpgrade stands for the row that an entry upgrades to, when there is none.
const noUpgrade = -1

type graph struct {
	Width, Height int
	Rows          []graphRow
	// Each is one SVG path of many lines or dots, which is quicker to render than an element for each.
	Short, Long, Route, Installable, Skipped string
}

type graphRow struct {
	Link, Version, Note string
	// Shown is set for the bundle that the page shows, and OnRoute for each upgrade from that to the head.
	Shown, OnRoute bool
}

// drawGraph draws a channel, and marks the bundle that the page shows and its route to the head.
func drawGraph(channel *catalogv1.Channel, shown string, route []*catalogv1.Hop) graph {
	entries := channel.GetEntries()
	rowOf := map[string]int{}
	for row, e := range entries {
		rowOf[e.GetBundle()] = row
	}
	targets := upgradeTargets(entries, rowOf)
	onRoute := followRoute(targets, rowOf, shown, route)
	laneOf, lanes := assignLanes(targets)
	spine := margin + lanes*laneWidth

	var rows []graphRow
	var short, long, highlighted, installable, skipped strings.Builder
	linkStart := "?channel=" + url.QueryEscape(channel.GetName()) + "&version="
	for row, e := range entries {
		rows = append(rows, graphRow{
			Link:    linkStart + url.QueryEscape(e.GetBundle()),
			Version: describe.VersionName(e),
			Note:    note(channel, row, targets[row]),
			Shown:   e.GetBundle() == shown,
			OnRoute: onRoute[row],
		})

		if e.GetInstallable() {
			drawDot(&installable, spine, row)
		} else {
			drawDot(&skipped, spine, row)
		}

		shortLine, longLine := &short, &long
		if onRoute[row] {
			shortLine, longLine = &highlighted, &highlighted
		}
		switch target := targets[row]; target {
		case noUpgrade:
		case row - 1:
			fmt.Fprintf(shortLine, "M%d %dV%d", spine, middleOf(row), middleOf(target))
		default:
			drawJump(longLine, spine, laneOf[target], row, target)
		}
	}

	return graph{
		Width:       spine + margin,
		Height:      len(entries) * rowHeight,
		Rows:        rows,
		Short:       short.String(),
		Long:        long.String(),
		Route:       highlighted.String(),
		Installable: installable.String(),
		Skipped:     skipped.String(),
	}
}

// upgradeTargets returns, for each row, the row that it upgrades to.
func upgradeTargets(entries []*catalogv1.ChannelEntry, rowOf map[string]int) []int {
	targets := make([]int, len(entries))
	for row, e := range entries {
		targets[row] = noUpgrade
		if next := e.GetNext(); next != nil {
			targets[row] = rowOf[next.GetBundle()]
		}
	}
	return targets
}

// followRoute returns the rows of a route, its start included. It points each of their
// targets along the route, which differs where the nearest upgrade is a dead end.
func followRoute(targets []int, rowOf map[string]int, start string, route []*catalogv1.Hop) map[int]bool {
	onRoute := map[int]bool{}
	from := rowOf[start]
	for _, hop := range route {
		to := rowOf[hop.GetBundle()]
		targets[from] = to
		onRoute[from] = true
		onRoute[to] = true
		from = to
	}
	return onRoute
}

// assignLanes returns the lane of each row that others jump to, and the number of lanes.
func assignLanes(targets []int) (map[int]int, int) {
	// lastSource holds, for each row, the last row that jumps to it.
	lastSource := make([]int, len(targets))
	for row, target := range targets {
		if target != noUpgrade && target != row-1 {
			lastSource[target] = row
		}
	}

	laneOf := map[int]int{}
	// busyUntil holds, for each lane, the last row that it reaches so far.
	var busyUntil []int
	for target, last := range lastSource {
		if last == 0 {
			continue
		}
		lane := chooseLane(busyUntil, target)
		if lane == len(busyUntil) {
			busyUntil = append(busyUntil, 0)
		}
		busyUntil[lane] = last
		laneOf[target] = lane
	}
	return laneOf, len(busyUntil)
}

// chooseLane prefers a lane that is free at the row, then a new one, and then the one that is free soonest.
func chooseLane(busyUntil []int, row int) int {
	if free := slices.IndexFunc(busyUntil, func(last int) bool { return last < row }); free >= 0 {
		return free
	}
	if len(busyUntil) < maxLanes {
		return len(busyUntil)
	}
	return slices.Index(busyUntil, slices.Min(busyUntil))
}

func middleOf(row int) int { return row*rowHeight + rowHeight/2 }

// drawDot draws a circle as two arcs.
func drawDot(path *strings.Builder, spine, row int) {
	fmt.Fprintf(path, "M%d %dm-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0-9 0", spine, middleOf(row))
}

// drawJump draws a line out from the spine, along a lane, and back in, with round corners.
func drawJump(path *strings.Builder, spine, lane, fromRow, toRow int) {
	x := spine - (lane+1)*laneWidth - laneGap
	from := middleOf(fromRow)
	to := middleOf(toRow)
	// The bend is negative for a jump downward.
	bend := cornerRadius * cmp.Compare(fromRow, toRow)

	fmt.Fprintf(path, "M%d %dH%d", spine, from, x+cornerRadius)
	fmt.Fprintf(path, "Q%d %d %d %dV%d", x, from, x, from-bend, to+bend)
	fmt.Fprintf(path, "Q%d %d %d %dH%d", x, to, x+cornerRadius, to, spine)
}

// note says what is unusual about a row, given the row that it upgrades to.
func note(channel *catalogv1.Channel, row, target int) string {
	e := channel.GetEntries()[row]
	var notes []string
	if e.GetDeprecation() != "" {
		notes = append(notes, "deprecated")
	}

	switch {
	case e.GetBundle() == channel.GetHead():
		notes = append(notes, "head")
	case target == noUpgrade:
		notes = append(notes, "no upgrade")
	case channel.GetEntries()[target].GetBundle() != e.GetNext().GetBundle():
		notes = append(notes, "→ "+describe.VersionName(channel.GetEntries()[target]))
	case target != row-1 || e.GetNext().GetEdge() != catalogv1.EdgeKind_EDGE_KIND_REPLACES:
		next := e.GetNext()
		notes = append(notes, "→ "+describe.VersionName(next)+" by "+describe.EdgeName(next.GetEdge()))
	}
	return strings.Join(notes, " · ")
}
