package describe

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/review"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Changes says what one bundle does differently from another, and what could not be compared. Neither may be light.
func Changes(before, after *catalog.Bundle) ([]*catalogv1.Change, error) {
	impacts, err := compare(before, after)
	if err != nil {
		return nil, err
	}
	// What was not compared stays last.
	position := len(impacts)
	if position > 0 && impacts[position-1].Topic == review.Unread {
		position--
	}
	impacts = slices.Insert(impacts, position, review.CompareNeeds(before, after)...)
	return wire.Map(impacts, func(i review.Impact) *catalogv1.Change {
		return &catalogv1.Change{Topic: string(i.Topic), Text: i.Text, Caution: i.Caution}
	}), nil
}

func compare(before, after *catalog.Bundle) ([]review.Impact, error) {
	old, oldEvidence := withEvidence(before)
	current, currentEvidence := withEvidence(after)
	eitherHas := func(evidence catalogv1.Evidence) bool {
		return oldEvidence == evidence || currentEvidence == evidence
	}
	unread := func(text string) review.Impact { return review.Impact{Topic: review.Unread, Text: text} }

	switch {
	case eitherHas(catalogv1.Evidence_EVIDENCE_NONE):
		const text = "permissions, CRDs and webhooks were not compared, since the catalog lacks the manifests"
		return append(review.CompareImages(before, after), unread(text)), nil
	case eitherHas(catalogv1.Evidence_EVIDENCE_CHART):
		const text = "a chart's CRDs and webhooks were not compared, and the rest only with its default values"
		return append(review.Compare(old, current), unread(text)), nil
	case !eitherHas(catalogv1.Evidence_EVIDENCE_SUMMARY):
		return review.Compare(old, current), nil
	}

	// Beside a summary, whole manifests would seem to add or lose every deeper field.
	var err error
	if oldEvidence == catalogv1.Evidence_EVIDENCE_MANIFESTS {
		old, err = bundle.Abridge(old)
	}
	if currentEvidence == catalogv1.Evidence_EVIDENCE_MANIFESTS {
		current, err = bundle.Abridge(current)
	}
	if err != nil {
		return nil, err
	}
	const text = "of each CRD's schema, the catalog has only the top fields, without their limits"
	return append(review.Compare(old, current), unread(text)), nil
}

// A Topic has the changes of one sort, with those that need care first.
type Topic struct {
	Title   string
	Changes []*catalogv1.Change
}

// ByTopic groups what [Changes] returns.
func ByTopic(changes []*catalogv1.Change) []Topic {
	var topics []Topic
	for _, change := range changes {
		title := topicTitle(change.GetTopic())
		if len(topics) == 0 || topics[len(topics)-1].Title != title {
			topics = append(topics, Topic{Title: title})
		}
		current := &topics[len(topics)-1]
		position := len(current.Changes)
		if firstNote := slices.IndexFunc(current.Changes, isNote); change.GetCaution() && firstNote >= 0 {
			position = firstNote
		}
		current.Changes = slices.Insert(current.Changes, position, change)
	}
	return topics
}

func isNote(change *catalogv1.Change) bool { return !change.GetCaution() }

func topicTitle(topic string) string {
	switch review.Topic(topic) {
	case review.Permissions:
		return "Permissions"
	case review.CRDs:
		return "CRDs"
	case review.Webhooks:
		return "Webhooks"
	case review.Modes:
		return "Install modes"
	case review.Needs:
		return "Needs"
	case review.Images:
		return "Images"
	case review.Unread:
		return "Not compared"
	default:
		return topic
	}
}
