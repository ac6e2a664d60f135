//go:build bench

package bench

import (
	"fmt"
	"slices"
	"time"
)

// A size is a number of bytes.
type size int64

func (s size) String() string { return fmt.Sprintf("%.1f MiB", float64(s)/(1<<20)) }

// A cost is a time, a size or a count.
type cost interface{ time.Duration | size | int }

// reportRatio prints a cost beside the peer's, which should be target times as large.
func reportRatio[C cost](what string, ours, peers C, target float64) {
	ratio := float64(peers) / float64(ours)
	report(what, ratio >= target, "%s against %s: %.2fx, target %gx", show(ours), show(peers), ratio, target)
}

// reportLimit prints a cost that has a limit of its own.
func reportLimit[C cost](what string, ours, limit C) {
	report(what, ours <= limit, "%s, limit %s", show(ours), show(limit))
}

// reportFloor prints how many times its floor a cost is.
func reportFloor[C cost](ours, floor C) {
	fmt.Printf("%-6s %-58s %s: %.2fx\n", "", "  its floor", show(floor), float64(ours)/float64(floor))
}

// reportFigure prints a cost that has no target.
func reportFigure[C cost](what string, ours C) { fmt.Printf("%-6s %-58s %s\n", "", what, show(ours)) }

func report(what string, met bool, format string, args ...any) {
	verdict := "met"
	if !met {
		verdict = "MISSED"
	}
	fmt.Printf("%-6s %-58s %s\n", verdict, what, fmt.Sprintf(format, args...))
}

// show prints a cost, and of a time only three digits.
func show[C cost](value C) string {
	duration, isDuration := any(value).(time.Duration)
	if !isDuration {
		return fmt.Sprint(value)
	}

	precision := time.Duration(1)
	for duration/precision >= 1000 {
		precision *= 10
	}
	return duration.Round(precision).String()
}

// percentile returns the sample that this many percent of them do not exceed.
func percentile[C cost](samples []C, percent int) C {
	sorted := slices.Sorted(slices.Values(samples))
	rank := (len(samples)*percent + 99) / 100
	return sorted[rank-1]
}
