package catalog

import (
	"fmt"
	"iter"
	"slices"
	"sync"
)

// A Graph answers which upgrades one channel allows. It is safe for concurrent use.
type Graph struct {
	// nodes has the head first. The other fields refer to its positions, and their lists are sorted.
	nodes     []graphNode
	positions map[string]int
	// namedBy holds, for each name, the nodes that replace or skip it.
	namedBy map[string][]int
	// ranged holds the nodes that have a skipRange.
	ranged []int

	markOnce    sync.Once
	reachesHead []bool
}

type graphNode struct {
	bundle    *Bundle
	skipRange Range
}

// Graph returns the upgrade graph of a channel. It fails if the package has no
// such channel, with [ErrNotFound], or if the channel is malformed.
func (p *Package) Graph(channel string) (*Graph, error) {
	c := p.Channel(channel)
	if c == nil {
		return nil, fmt.Errorf("package %q, channel %q %w", p.Name, channel, ErrNotFound)
	}
	order, err := c.Order()
	if err != nil {
		return nil, err
	}
	graph := &Graph{
		nodes:     make([]graphNode, len(order)),
		positions: make(map[string]int, len(order)),
		namedBy:   make(map[string][]int, len(order)),
	}
	for i, e := range order {
		node := graphNode{bundle: p.Bundle(e.Name)}
		if node.bundle == nil {
			return nil, fmt.Errorf("channel %q lists %s, which is not a bundle of the package", channel, e.Name)
		}
		if e.SkipRange != "" {
			// As in OLM, an unreadable range is no edge. Validation reports it.
			node.skipRange, _ = ParseRange(e.SkipRange)
			graph.ranged = append(graph.ranged, i)
		}
		graph.nodes[i] = node
		graph.positions[e.Name] = i
		for _, name := range e.namedEdges() {
			graph.addNamedEdge(name, i)
		}
	}
	return graph, nil
}

func (g *Graph) addNamedEdge(from string, to int) {
	known := g.namedBy[from]
	isRepeated := len(known) > 0 && known[len(known)-1] == to
	if from != "" && !isRepeated {
		g.namedBy[from] = append(known, to)
	}
}

// Head returns the bundle that the channel leads to.
func (g *Graph) Head() *Bundle { return g.nodes[0].bundle }

// Bundles returns what can be installed, in the order of [Channel.Order].
func (g *Graph) Bundles() []*Bundle {
	bundles := make([]*Bundle, len(g.nodes))
	for i, node := range g.nodes {
		bundles[i] = node.bundle
	}
	return bundles
}

// Successors returns the bundles that from can upgrade to in one hop, nearest
// to the head first. Only from's name, version and release count, so it need
// not be in the channel. An edge to a lower version, or away from the head, is
// not an upgrade.
func (g *Graph) Successors(from *Bundle) []*Bundle {
	var successors []*Bundle
	for position := range g.successors(from, 0) {
		successors = append(successors, g.nodes[position].bundle)
	}
	return successors
}

// Next returns the first of [Graph.Successors], or nil if there is none.
func (g *Graph) Next(from *Bundle) *Bundle {
	for position := range g.successors(from, 0) {
		return g.nodes[position].bundle
	}
	return nil
}

// successors yields their positions in order, leaving out those before first.
func (g *Graph) successors(from *Bundle, first int) iter.Seq[int] {
	return func(yield func(int) bool) {
		end, listed := g.positions[from.Name]
		if !listed {
			end = len(g.nodes)
		}
		named := between(g.namedBy[from.Name], first, end)
		ranged := between(g.ranged, first, end)

		for len(named) > 0 || len(ranged) > 0 {
			var position int
			isNamed := len(named) > 0 && (len(ranged) == 0 || named[0] <= ranged[0])
			if isNamed {
				position = named[0]
				named = named[1:]
			} else {
				position = ranged[0]
			}
			if len(ranged) > 0 && ranged[0] == position {
				ranged = ranged[1:]
			}

			node := &g.nodes[position]
			hasEdge := isNamed || node.skipRange.Contains(from.Version)
			if hasEdge && !isDowngrade(from, node.bundle) && !yield(position) {
				return
			}
		}
	}
}

// between returns the part of a sorted list from first up to, but without, end.
func between(sorted []int, first, end int) []int {
	low, _ := slices.BinarySearch(sorted, first)
	high, _ := slices.BinarySearch(sorted, end)
	return sorted[low:max(low, high)]
}

func isDowngrade(from, to *Bundle) bool {
	if order := to.Version.Compare(from.Version); order != 0 {
		return order < 0
	}
	return compareIdentifiers(to.Release, from.Release) < 0
}

// Path returns the hops that lead from one bundle to the one named to, ending
// with it. Each hop goes as near to the head as still leads there. The path
// from a bundle to itself is empty; ok is false if there is none.
func (g *Graph) Path(from *Bundle, to string) (hops []*Bundle, ok bool) {
	if from.Name == to {
		return nil, true
	}
	target, listed := g.positions[to]
	if !listed {
		return nil, false
	}

	deadEnds := map[int]bool{}
	var walk func(at *Bundle) bool
	walk = func(at *Bundle) bool {
		// No hop leads away from the head, so what lies beyond the target is of no use.
		for position := range g.successors(at, target) {
			if deadEnds[position] {
				continue
			}
			next := g.nodes[position].bundle
			hops = append(hops, next)
			if position == target || walk(next) {
				return true
			}
			hops = hops[:len(hops)-1]
			deadEnds[position] = true
		}
		return false
	}
	if !walk(from) {
		return nil, false
	}
	return hops, true
}

// ReachesHead reports whether the bundle is the head, or can upgrade to it.
func (g *Graph) ReachesHead(from *Bundle) bool {
	g.markOnce.Do(g.markWhatReachesHead)
	return from.Name == g.Head().Name || g.hasMarkedSuccessor(from)
}

// markWhatReachesHead works down from the head, so each node's successors are marked before it.
func (g *Graph) markWhatReachesHead() {
	g.reachesHead = make([]bool, len(g.nodes))
	for position, node := range g.nodes {
		g.reachesHead[position] = position == 0 || g.hasMarkedSuccessor(node.bundle)
	}
}

func (g *Graph) hasMarkedSuccessor(from *Bundle) bool {
	for position := range g.successors(from, 0) {
		if g.reachesHead[position] {
			return true
		}
	}
	return false
}
