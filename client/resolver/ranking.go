package resolver

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// A ranking is what one catalog has for a ClusterExtension. Unlike a Subscription, that goes by versions and by
// single edges, so neither a channel's head nor the default channel plays any part.
type ranking struct {
	slot     *slot
	catalog  *Catalog
	source   *catalog.Package
	channels []channel
	// listings has every entry of those channels, best first.
	listings []listing
	routes   []route
}

// A listing is one entry of a channel.
type listing struct {
	catalog.Entry
	skipRange catalog.Range
	bundle    *catalog.Bundle
	channel   channel
}

// A route is one option.
type route struct {
	// target is the bundle that it is ranked by.
	target  *catalog.Bundle
	channel channel
	// path is the whole upgrade. It is empty for a first install, and if the target is what is installed.
	path  []*catalog.Bundle
	stays bool
}

// first returns the bundle that a route takes next.
func (r route) first() *catalog.Bundle {
	if len(r.path) == 0 {
		return r.target
	}
	return r.path[0]
}

func newRanking(s *slot, c *Catalog) *ranking {
	r := &ranking{slot: s, catalog: c, source: c.Index.packages[s.pkg]}
	wanted := s.subscription.Extension.Channels
	for _, ch := range c.Index.channels[r.source] {
		if len(wanted) == 0 || slices.Contains(wanted, ch.Name) {
			r.channels = append(r.channels, ch)
			r.listings = append(r.listings, c.Index.listingsOf(r.source, ch)...)
		}
	}
	slices.SortStableFunc(r.listings, compareListings)
	return r
}

// listingsOf reads a channel's ranges once, since every round of a controller asks again.
func (index *Index) listingsOf(p *catalog.Package, ch channel) []listing {
	if known, ok := index.listings.Load(ch.Channel); ok {
		return known.([]listing)
	}
	var listings []listing
	for _, entry := range ch.Entries {
		l := listing{Entry: entry, bundle: p.Bundle(entry.Name), channel: ch}
		if entry.SkipRange != "" {
			// An unreadable range is no edge.
			l.skipRange, _ = catalog.ParseRange(entry.SkipRange)
		}
		if l.bundle != nil {
			listings = append(listings, l)
		}
	}
	slices.SortFunc(listings, compareListings)
	index.listings.Store(ch.Channel, listings)
	return listings
}

// compareListings puts undeprecated bundles first, and then the highest version and release.
func compareListings(a, b listing) int {
	return cmp.Or(
		trueFirst(a.bundle.Deprecation == "", b.bundle.Deprecation == ""),
		compareReleases(b.bundle, a.bundle),
		cmp.Compare(a.Name, b.Name),
	)
}

// compareReleases orders by version, and then by release.
func compareReleases(a, b *catalog.Bundle) int {
	if order := a.Version.Compare(b.Version); order != 0 {
		return order
	}
	return catalog.Compare(releaseOf(a), releaseOf(b))
}

// releaseOf returns a bundle that has nothing but a release. Build metadata stands in for one, as in 1.0.0+2.
func releaseOf(b *catalog.Bundle) *catalog.Bundle {
	return &catalog.Bundle{Release: cmp.Or(b.Release, strings.Join(b.Version.Build, "."))}
}

// leadsFrom reports whether an entry has an edge from a bundle.
func (l listing) leadsFrom(b *catalog.Bundle) bool {
	return l.Replaces == b.Name || slices.Contains(l.Skips, b.Name) || l.skipRange.Contains(b.Version)
}

// candidates returns each bundle that may follow one, or be that one, best first. from is nil for a first install.
func (r *ranking) candidates(from *catalog.Bundle) []listing {
	sub := r.slot.subscription
	var found []listing
	for _, l := range r.listings {
		isRepeat := len(found) > 0 && found[len(found)-1].bundle == l.bundle
		if isRepeat || !r.slot.withinPin(l.bundle) {
			continue
		}
		var isAllowed bool
		if from == nil {
			isAllowed = sub.StartingCSV == "" || sub.StartingCSV == l.Name
		} else {
			isAllowed = sub.Extension.SelfCertified || compareReleases(l.bundle, from) == 0 || l.leadsFrom(from)
		}
		if isAllowed {
			found = append(found, l)
		}
	}
	return found
}

// directRoutes returns the options that are within the range at once, best first.
func (r *ranking) directRoutes() []route {
	var routes []route
	if r.slot.installed == nil {
		for _, l := range r.candidates(nil) {
			routes = append(routes, route{target: l.bundle, channel: l.channel})
		}
		return routes
	}

	installed := r.slot.installed.bundle
	mayStay := false
	for _, l := range r.candidates(installed) {
		next := route{target: l.bundle, channel: l.channel}
		order := compareReleases(l.bundle, installed)
		switch {
		case mayStay && order <= 0:
			// It is not taken down for the sake of another install.
			continue
		case order == 0:
			mayStay = true
			next.stays = true
		default:
			next.path = r.onward(l.bundle)
		}
		routes = append(routes, next)
	}
	return routes
}

// onward returns a hop, and the upgrades that would each be the best from there.
func (r *ranking) onward(hop *catalog.Bundle) []*catalog.Bundle {
	path := []*catalog.Bundle{hop}
	for !r.slot.subscription.Extension.SelfCertified {
		// The hop itself is among them.
		best := r.candidates(hop)[0].bundle
		if compareReleases(best, hop) <= 0 {
			break
		}
		hop = best
		path = append(path, hop)
	}
	return path
}

// distantRoutes returns the ways to a range that no single hop reaches. Each begins with another hop, and goes only up.
func (r *ranking) distantRoutes() []route {
	if r.slot.installed == nil {
		return nil
	}
	w := walker{ranking: r, rest: map[*catalog.Bundle][]*catalog.Bundle{}}
	var routes []route
	for _, l := range r.upgradesFrom(r.slot.installed.bundle) {
		if path := w.pathFrom(l.bundle); path != nil {
			routes = append(routes, route{target: path[len(path)-1], channel: l.channel, path: path})
		}
	}
	return routes
}

// upgradesFrom returns the higher bundles that have an edge from one, in or out of the range, best first.
func (r *ranking) upgradesFrom(from *catalog.Bundle) []listing {
	isUpgrade := func(l listing) bool { return l.leadsFrom(from) && compareReleases(l.bundle, from) > 0 }
	return slices.CompactFunc(filter(r.listings, isUpgrade), func(a, b listing) bool { return a.bundle == b.bundle })
}

// A walker finds paths into the range. It remembers each, so that it visits no bundle twice.
type walker struct {
	*ranking
	rest map[*catalog.Bundle][]*catalog.Bundle
}

// pathFrom returns a hop and those that follow it, or nil if they never reach the range.
func (w walker) pathFrom(hop *catalog.Bundle) []*catalog.Bundle {
	if path, known := w.rest[hop]; known {
		return path
	}
	if w.slot.withinPin(hop) {
		return w.onward(hop)
	}

	// A hop into the range comes first, as it will when the upgrade is there.
	upgrades := w.upgradesFrom(hop)
	slices.SortStableFunc(upgrades, func(a, b listing) int {
		return trueFirst(w.slot.withinPin(a.bundle), w.slot.withinPin(b.bundle))
	})
	w.rest[hop] = nil
	for _, l := range upgrades {
		if rest := w.pathFrom(l.bundle); rest != nil {
			w.rest[hop] = append([]*catalog.Bundle{hop}, rest...)
			break
		}
	}
	return w.rest[hop]
}
