package decide

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

// This file is about the versions that are newer than an install's: which there are, and which are too young.

// sightings returns when each newer bundle was first seen, for a request that has a minimum age.
func (s *Snapshot) sightings(request *install.Request) []install.Sighting {
	r := s.Installed[request.Owner]
	if request.Upgrade.MinAge == 0 {
		return nil
	}
	known, wasDecided := s.Sightings[request.Owner]
	if !wasDecided {
		known = request.Reported.Sightings
	}
	var offered []*catalog.Bundle
	for _, c := range s.catalogsOf(request) {
		if c.Snapshot == nil {
			return known
		}
		if p := packageIn(c, request); p != nil {
			offered = append(offered, p.Bundles...)
		}
	}
	if offered == nil || r == nil {
		return known
	}

	var seen []install.Sighting
	for _, b := range offered {
		isIt := func(k install.Sighting) bool { return k.Bundle == b.Name }
		if catalog.Compare(b, r.Light()) <= 0 || slices.ContainsFunc(seen, isIt) {
			continue
		}
		// A status keeps only whole seconds.
		sighting := install.Sighting{Bundle: b.Name, Time: s.Now.Truncate(time.Second)}
		if i := slices.IndexFunc(known, isIt); i >= 0 {
			sighting = known[i]
		}
		seen = append(seen, sighting)
	}
	return seen
}

// tooYoung returns the sightings that have not reached a request's minimum age. An exact pin waits for none.
func (s *Snapshot) tooYoung(request *install.Request) []install.Sighting {
	if _, isExact := request.ExactVersion(); isExact || s.Installed[request.Owner] == nil {
		return nil
	}
	var young []install.Sighting
	for _, sighting := range s.sightings(request) {
		if s.Now.Before(sighting.Time.Add(request.Upgrade.MinAge)) {
			young = append(young, sighting)
		}
	}
	return young
}

// avoidYoung returns the bundles that the resolver is to pass over for their age.
func (s *Snapshot) avoidYoung(request *install.Request) []resolver.PassedOver {
	var avoided []resolver.PassedOver
	for _, sighting := range s.tooYoung(request) {
		matures := sighting.Time.Add(request.Upgrade.MinAge).UTC().Format(time.RFC3339)
		reason := fmt.Sprintf("is younger than spec.upgrade.minAge until %s", matures)
		avoided = append(avoided, resolver.PassedOver{Bundle: sighting.Bundle, Reason: reason})
	}
	return avoided
}

// maturity returns when the first bundle that a choice has passed over for its age is old enough. It is zero if none.
func (s *Snapshot) maturity(request *install.Request, choice *resolver.Choice) time.Time {
	var first time.Time
	for _, sighting := range s.tooYoung(request) {
		isIt := func(passed resolver.PassedOver) bool { return passed.Bundle == sighting.Bundle }
		// With no choice, it may be the very bundle that is missing.
		matters := choice == nil || slices.ContainsFunc(choice.PassedOver, isIt)
		matures := sighting.Time.Add(request.Upgrade.MinAge)
		if matters && (first.IsZero() || matures.Before(first)) {
			first = matures
		}
	}
	return first
}

// newerVersions returns how far an install may go now, and how far its channel goes.
func (s *Snapshot) newerVersions(decision *install.Decision, avoided []resolver.PassedOver) install.NewerVersions {
	var newer install.NewerVersions
	request := decision.Request
	r := s.Installed[request.Owner]
	p := packageIn(s.Catalog(decision.Source), request)
	if r == nil || p == nil {
		return newer
	}

	channel := cmp.Or(request.Channel, r.Channel, p.DefaultChannel)
	if choice := decision.Choice; choice != nil {
		channel = cmp.Or(choice.Channel, channel)
		// The resolver vets only the next hop of a path.
		for _, hop := range choice.Path {
			isHop := func(passed resolver.PassedOver) bool { return passed.Bundle == hop.Name }
			if slices.ContainsFunc(avoided, isHop) || request.SelfCertified && hop.Version.LT(r.Light().Version) {
				break
			}
			newer.Allowed = hop.Version.String()
		}
	}
	channels := []string{channel}
	if request.IsExtension() {
		channels = request.Channels
	}
	if newest := newestIn(p, channels); newest != nil && catalog.Compare(newest, r.Light()) > 0 {
		newer.Available = newest.Version.String()
	}
	return newer
}

// newestIn looks in some channels or, given none, in all. It returns nil if there is no such channel.
func newestIn(p *catalog.Package, channels []string) *catalog.Bundle {
	var newest *catalog.Bundle
	for _, channel := range p.Channels {
		if len(channels) > 0 && !slices.Contains(channels, channel.Name) {
			continue
		}
		for _, entry := range channel.Entries {
			b := p.Bundle(entry.Name)
			if b != nil && (newest == nil || catalog.Compare(b, newest) > 0) {
				newest = b
			}
		}
	}
	return newest
}
