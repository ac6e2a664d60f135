package chart

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Mask stands where a generated value is not shown.
const Mask = "(generated)"

// markGenerated finds what differs in another rendering, and takes that out of the notes.
func (o *Output) markGenerated(other *Output) {
	for i := range min(len(o.Objects), len(other.Objects)) {
		// Both are JSON that has been read once already.
		var ours, theirs any
		_ = json.Unmarshal(o.Objects[i], &ours)
		_ = json.Unmarshal(other.Objects[i], &theirs)
		o.Generated = append(o.Generated, differences(ours, theirs)...)
	}
	slices.Sort(o.Generated)
	o.Generated = slices.Compact(o.Generated)

	lines := strings.Split(o.Notes, "\n")
	otherLines := strings.Split(other.Notes, "\n")
	for i, line := range lines {
		if !slices.Contains(otherLines, line) {
			lines[i] = Mask
		}
	}
	o.Notes = strings.Join(lines, "\n")
}

// differences returns the scalars of one JSON value that another does not have in the same place.
func differences(ours, theirs any) []string {
	var found []string
	switch ours := ours.(type) {
	case map[string]any:
		others, _ := theirs.(map[string]any)
		for key, member := range ours {
			found = append(found, differences(member, others[key])...)
		}
	case []any:
		others, _ := theirs.([]any)
		for i := range min(len(ours), len(others)) {
			found = append(found, differences(ours[i], others[i])...)
		}
	case string:
		if ours != theirs {
			found = append(found, ours)
		}
	case float64:
		if ours != theirs {
			found = append(found, strconv.FormatFloat(ours, 'f', -1, 64))
		}
	}
	return found
}
