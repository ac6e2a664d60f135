package install

import (
	"strings"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/must"
)

func at(text string) time.Time { return must.Get(time.Parse(time.RFC3339, text)) }

func policyOf(windows ...Window) UpgradePolicy { return NewUpgradePolicy(Upgrade{Windows: windows}) }

// In 2027, the clocks in Paris skip 02:00 to 03:00 on 28 March, and repeat it on 31 October.
// Those in New York skip 02:00 to 03:00 on 14 March, and repeat 01:00 to 02:00 on 7 November.
func TestNextStart(t *testing.T) {
	paris := Window{"30 2 * * SUN", "30m", "Europe/Paris"}
	newYork := Window{"30 2 * * SUN", "30m", "America/New_York"}
	repeated := Window{"30 1 * * SUN", "30m", "America/New_York"}
	night := Window{"0 22 * * SAT", "8h", "Europe/Paris"}

	for _, c := range []struct {
		name       string
		window     Window
		from, want string
	}{
		{"winter", paris, "2027-03-20T12:00:00Z", "2027-03-21T02:30:00+01:00"},
		{"summer", paris, "2027-04-03T12:00:00Z", "2027-04-04T02:30:00+02:00"},
		{"as it opens", paris, "2027-03-21T02:30:00+01:00", "2027-03-21T02:30:00+01:00"},
		{"inside", paris, "2027-03-21T02:59:59+01:00", "2027-03-21T02:59:59+01:00"},
		{"as it closes, before a skipped time", paris, "2027-03-21T03:00:00+01:00", "2027-03-28T03:30:00+02:00"},
		{"inside a skipped one", paris, "2027-03-28T03:45:00+02:00", "2027-03-28T03:45:00+02:00"},
		{"a skipped time in the west", newYork, "2027-03-13T12:00:00Z", "2027-03-14T03:30:00-04:00"},
		{"a repeated time", paris, "2027-10-30T12:00:00Z", "2027-10-31T02:30:00+02:00"},
		{"not twice", paris, "2027-10-31T02:35:00+01:00", "2027-11-07T02:30:00+01:00"},
		{"a repeated time in the west", repeated, "2027-11-06T12:00:00Z", "2027-11-07T01:30:00-04:00"},
		{"not twice in the west", repeated, "2027-11-07T01:35:00-05:00", "2027-11-14T01:30:00-05:00"},
		{"a short night lasts its hours", night, "2027-03-28T06:59:00+02:00", "2027-03-28T06:59:00+02:00"},
		{"and so does a long one", night, "2027-10-31T05:00:00+01:00", "2027-11-06T22:00:00+01:00"},
		{"no zone is UTC", Window{"0 2 * * *", "1h", ""}, "2027-01-01T12:00:00+09:00", "2027-01-02T02:00:00Z"},
	} {
		policy := policyOf(c.window)
		if got := policy.NextStart(at(c.from)); policy.Fault != "" || !got.Equal(at(c.want)) {
			t.Errorf("%s: got %s and the fault %q, want %s", c.name, got, policy.Fault, c.want)
		}
	}
}

func TestNextCommonStart(t *testing.T) {
	monday := at("2027-01-04T12:00:00Z")
	nightly := policyOf(Window{"0 1 * * *", "3h", ""})
	twiceAWeek := policyOf(Window{"0 3 * * SAT", "4h", ""}, Window{"0 9 * * TUE", "1h", ""})
	noon := policyOf(Window{"0 12 * * *", "1h", ""})

	for name, c := range map[string]struct {
		policies []UpgradePolicy
		want     time.Time
	}{
		"none":               {nil, monday},
		"no windows":         {[]UpgradePolicy{{}, noon}, monday},
		"the earlier of two": {[]UpgradePolicy{twiceAWeek}, at("2027-01-05T09:00:00Z")},
		"an overlap":         {[]UpgradePolicy{nightly, twiceAWeek}, at("2027-01-09T03:00:00Z")},
		"no overlap":         {[]UpgradePolicy{nightly, noon}, time.Time{}},
	} {
		if got := NextCommonStart(c.policies, monday); !got.Equal(c.want) {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestUpgradeFaults(t *testing.T) {
	for want, written := range map[string]Upgrade{
		`minAge is "1.5d"`:                       {MinAge: "1.5d"},
		`minAge is "-1h"`:                        {MinAge: "-1h"},
		`windows[0].schedule is ""`:              {Windows: []Window{{"", "1h", ""}}},
		`windows[0].schedule is "0 2 * *"`:       {Windows: []Window{{"0 2 * *", "1h", ""}}},
		`windows[0].schedule is "@every 1h"`:     {Windows: []Window{{"@every 1h", "1h", ""}}},
		`schedule is "TZ=Asia/Tokyo 0 2 * * *"`:  {Windows: []Window{{"TZ=Asia/Tokyo 0 2 * * *", "1h", ""}}},
		"which never comes":                      {Windows: []Window{{"0 2 30 2 *", "1h", ""}}},
		`windows[0].duration is "2"`:             {Windows: []Window{{"0 2 * * *", "2", ""}}},
		"make it 1m or more":                     {Windows: []Window{{"0 2 * * *", "0s", ""}}},
		`windows[0].timeZone is "Local"`:         {Windows: []Window{{"0 2 * * *", "1h", "Local"}}},
		`windows[0].timeZone is "Europe/Pariss"`: {Windows: []Window{{"0 2 * * *", "1h", "Europe/Pariss"}}},
	} {
		if got := NewUpgradePolicy(written).Fault; !strings.Contains(got, want) {
			t.Errorf("%+v: the fault is %q, want %q in it", written, got, want)
		}
	}
}

// Whatever window is accepted opens, at or after any moment, and is open when it says so.
func FuzzWindow(f *testing.F) {
	f.Add("0 2 * * SAT", "4h", "Europe/Paris", uint32(0))
	f.Add("*/7 1-3 29 2 *", "1w2d", "Australia/Lord_Howe", uint32(90_000_000))
	f.Fuzz(func(t *testing.T, schedule, duration, zone string, seconds uint32) {
		window := Window{Schedule: schedule, Duration: duration, TimeZone: zone}
		policy := NewUpgradePolicy(Upgrade{Windows: []Window{window}})
		if policy.Fault != "" {
			return
		}

		const fiftyYears = 50 * 365 * 24 * 3600
		from := at("2026-01-01T00:00:00Z").Add(time.Duration(seconds%fiftyYears) * time.Second)
		start := policy.NextStart(from)
		if again := policy.NextStart(start); start.Before(from) || !again.Equal(start) {
			t.Fatalf("from %v, it opens at %v, and from then at %v", from, start, again)
		}
	})
}
