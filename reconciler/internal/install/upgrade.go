package install

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Chandler's image has no time zones of its own.

	"github.com/prometheus/common/model"
	"github.com/robfig/cron/v3"
)

// Upgrade says when an install may be upgraded, as a person writes it.
type Upgrade struct {
	Windows []Window
	MinAge  string
}

// A Window opens on a schedule, and stays open for a duration.
type Window struct {
	Schedule string
	Duration string
	TimeZone string
}

// An UpgradePolicy is an [Upgrade] that has been read. The zero value allows any upgrade at any time.
type UpgradePolicy struct {
	Written Upgrade
	// MinAge is how long a version must have been seen in the catalog.
	MinAge time.Duration
	// Fault says why it cannot be read. Nothing is then upgraded.
	Fault string

	windows []window
}

// NewUpgradePolicy reads one.
func NewUpgradePolicy(written Upgrade) UpgradePolicy {
	policy := UpgradePolicy{Written: written}
	if written.MinAge != "" {
		age, err := parseDuration(written.MinAge)
		if err != nil {
			policy.Fault = fmt.Sprintf("spec.upgrade.minAge %v", err)
		}
		policy.MinAge = age
	}
	for i, w := range written.Windows {
		parsed, err := parseWindow(w)
		if err != nil {
			policy.Fault = fmt.Sprintf("spec.upgrade.windows[%d].%v", i, err)
			break
		}
		policy.windows = append(policy.windows, parsed)
	}
	return policy
}

// NextStart returns the first moment from a given one at which an upgrade may start.
func (p UpgradePolicy) NextStart(from time.Time) time.Time {
	first := from
	for i, w := range p.windows {
		if open := w.nextOpen(from); i == 0 || open.Before(first) {
			first = open
		}
	}
	return first
}

// NextCommonStart is [UpgradePolicy.NextStart] for some installs that are upgraded together.
// It is zero if their windows do not meet within a year.
func NextCommonStart(policies []UpgradePolicy, from time.Time) time.Time {
	// Windows that open every minute could otherwise take half a million tries.
	const maxTries = 10_000
	limit := from.AddDate(1, 0, 1)
	for range maxTries {
		start := from
		for _, p := range policies {
			start = p.NextStart(start)
		}
		if start.Equal(from) || len(policies) == 1 {
			return start
		}
		if start.After(limit) {
			break
		}
		from = start
	}
	return time.Time{}
}

type window struct {
	schedule cron.Schedule
	duration time.Duration
	zone     *time.Location
}

// Intervals such as "@every 1h" are left out, since they have no fixed start.
var scheduleParser = cron.NewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow)

// parseWindow's errors begin with the name of the field.
func parseWindow(written Window) (window, error) {
	// The library would take a zone from the schedule too.
	schedule, err := scheduleParser.Parse("CRON_TZ=UTC " + written.Schedule)
	if err != nil {
		const format = `schedule is %q (%w); write five fields as in cron, such as "0 2 * * SAT"`
		return window{}, fmt.Errorf(format, written.Schedule, err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return window{}, fmt.Errorf("schedule is %q, which never comes; name a day that exists", written.Schedule)
	}

	duration, err := parseDuration(written.Duration)
	if err != nil {
		return window{}, fmt.Errorf("duration %w", err)
	}
	if duration < time.Minute {
		return window{}, fmt.Errorf("duration is %q; make it 1m or more", written.Duration)
	}

	zone, err := time.LoadLocation(written.TimeZone)
	if err != nil || zone == time.Local {
		return window{}, fmt.Errorf("timeZone is %q; name one such as Europe/Paris", written.TimeZone)
	}
	return window{schedule: schedule, duration: duration, zone: zone}, nil
}

// parseDuration takes days and weeks too, which Go's own does not.
func parseDuration(text string) (time.Duration, error) {
	duration, err := model.ParseDuration(text)
	if err != nil {
		return 0, fmt.Errorf("is %q; write whole numbers with units, such as 90m, 2h30m or 7d", text)
	}
	return time.Duration(duration), nil
}

// maxClockChange is more than any zone moves its clocks by for daylight saving.
const maxClockChange = 3 * time.Hour

// nextOpen returns the first moment from a given one at which the window is open.
//
// The schedule runs on the clock's face, with no zone. The library would skip a time that daylight saving leaves out,
// and take twice one that it repeats. Here a window opens exactly once on each of its days.
func (w window) nextOpen(from time.Time) time.Time {
	face := clockFace(from.Add(-w.duration).In(w.zone)).Add(-maxClockChange)
	for {
		face = w.schedule.Next(face)
		if face.IsZero() {
			// Only a 29th of February can be further away than the library looks.
			return from.AddDate(8, 0, 0)
		}
		opens := w.momentOf(face)
		if opens.After(from) {
			return opens
		}
		if from.Before(opens.Add(w.duration)) {
			return from
		}
	}
}

// momentOf returns when the zone's clocks first show a time. One that they skip comes as much later as they jump.
func (w window) momentOf(face time.Time) time.Time {
	const day = 24 * time.Hour
	_, offsetBefore := face.Add(-day).In(w.zone).Zone()
	_, offsetAfter := face.Add(day).In(w.zone).Zone()
	byOldOffset := face.Add(-time.Duration(offsetBefore) * time.Second).In(w.zone)
	byNewOffset := face.Add(-time.Duration(offsetAfter) * time.Second).In(w.zone)

	if !clockFace(byOldOffset).Equal(face) && clockFace(byNewOffset).Equal(face) {
		return byNewOffset
	}
	return byOldOffset
}

// clockFace returns what a clock shows at a time, as if that were UTC.
func clockFace(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// A Sighting is when a bundle was first seen in a request's catalog.
type Sighting struct {
	Bundle string
	Time   time.Time
}

// CheckWindows returns a [WindowError] unless each upgrade among a decision's changes may start now.
// A first install may start at any time.
func (d *Decision) CheckWindows(now time.Time) error {
	var policies []UpgradePolicy
	var upgrades []string
	for _, c := range d.Changes {
		if c.Request != nil && c.Choice.Installed != nil && len(c.Request.Upgrade.windows) > 0 {
			policies = append(policies, c.Request.Upgrade)
			upgrades = append(upgrades, fmt.Sprintf("%s %s", c.Owner(), c.Choice.Bundle.Version))
		}
	}

	names := strings.Join(upgrades, " and ")
	opens := NextCommonStart(policies, now)
	if opens.IsZero() {
		reason := names + " have to be installed together, and their windows never meet; make them overlap"
		return &BlockedError{Reasons: []string{reason}}
	}
	if opens.After(now) {
		return &WindowError{Upgrade: names, Opens: opens, Delay: opens.Sub(now)}
	}
	return nil
}
