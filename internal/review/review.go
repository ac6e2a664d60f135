// Package review says what a bundle asks of a cluster, and what one version changes, compared with another.
package review

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
)

// A Topic is what an impact is about.
type Topic string

// The topics, in the order in which a reviewer should see them.
const (
	Rewritten   Topic = "rewritten"
	Stranded    Topic = "stranded"
	Permissions Topic = "permissions"
	CRDs        Topic = "crds"
	Webhooks    Topic = "webhooks"
	Modes       Topic = "modes"
	Needs       Topic = "needs"
	Images      Topic = "images"
	Unread      Topic = "unread"
)

// An Impact is one thing that changes.
type Impact struct {
	Topic Topic  `json:"topic"`
	Text  string `json:"text"`
	// Caution is set if it grants something, or may break what works.
	Caution bool `json:"caution"`
}

type impacts struct {
	topic Topic
	list  []Impact
}

func (i *impacts) notef(format string, args ...any) {
	i.list = append(i.list, Impact{Topic: i.topic, Text: fmt.Sprintf(format, args...)})
}

func (i *impacts) cautionf(format string, args ...any) {
	i.list = append(i.list, Impact{Topic: i.topic, Text: fmt.Sprintf(format, args...), Caution: true})
}

// Compare takes two bundles that have their manifests. For a first version, before is an empty bundle.
func Compare(before, after *catalog.Bundle) []Impact {
	old := Read(before)
	current := Read(after)
	return slices.Concat(
		comparePermissions(old, current),
		compareCRDs(before, after),
		compareWebhooks(old, current),
		compareModes(before, after),
		compareImages(old, current),
	)
}

// Contents is a bundle with its ClusterServiceVersion decoded, which most questions about it need.
type Contents struct {
	bundle *catalog.Bundle
	// csv is nil for a bundle that has none.
	csv *olm.ClusterServiceVersion
}

// Read returns the contents of a bundle's manifests.
func Read(b *catalog.Bundle) Contents {
	return Contents{bundle: b, csv: bundle.DecodeInstall(b)}
}

func compareModes(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: Modes}
	supported := after.Light().Needs.InstallModes
	for _, mode := range before.Light().Needs.InstallModes {
		if !slices.Contains(supported, mode) {
			found.cautionf("drops the install mode %s, so an install that has it cannot be upgraded", mode)
		}
	}
	return found.list
}

// CompareNeeds tells of the requirements that come and go. It works without manifests too.
func CompareNeeds(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: Needs}
	old, current := needsOf(before), needsOf(after)
	for _, need := range sets.List(current.Difference(old)) {
		found.cautionf("now needs %s", need)
	}
	for _, need := range sets.List(old.Difference(current)) {
		found.notef("no longer needs %s", need)
	}
	return found.list
}

func needsOf(b *catalog.Bundle) sets.Set[string] {
	needs := sets.New[string]()
	// A valid catalog has no unreadable requirement.
	requirements, _ := b.Requirements()
	for _, requirement := range requirements {
		needs.Insert(requirement.String())
	}
	if version := b.Light().Needs.MinKubeVersion; version != "" {
		needs.Insert("Kubernetes " + version + " or later")
	}
	return needs
}

// CompareImages works without manifests too, from the related images.
func CompareImages(before, after *catalog.Bundle) []Impact {
	return compareImages(Read(before), Read(after))
}

func compareImages(before, after Contents) []Impact {
	found := impacts{topic: Images}
	old := before.Images()
	current := after.Images()
	dropped := slices.DeleteFunc(slices.Clone(old), func(image string) bool { return slices.Contains(current, image) })

	for _, image := range current {
		if slices.Contains(old, image) {
			continue
		}
		sameRepository := func(other string) bool { return repositoryOf(other) == repositoryOf(image) }
		if i := slices.IndexFunc(dropped, sameRepository); i >= 0 {
			found.notef("%s -> %s", dropped[i], image)
			dropped = slices.Delete(dropped, i, i+1)
		} else {
			found.notef("adds %s", image)
		}
	}
	for _, image := range dropped {
		found.notef("drops %s", image)
	}
	return found.list
}

// Images returns, sorted and as written, those that the bundle runs or refers to, without its own.
func (c Contents) Images() []string {
	images, _ := bundle.ImagesOfCSV(c.csv)
	for _, related := range c.bundle.RelatedImages {
		if related.Image != c.bundle.Image {
			images = append(images, related.Image)
		}
	}
	slices.Sort(images)
	return slices.Compact(images)
}

func repositoryOf(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return image
	}
	return named.Name()
}

// decodeAll returns a bundle's objects of a kind. It leaves out those that cannot be read.
func decodeAll[T any](b *catalog.Bundle, kind string) []T {
	var objects []T
	for _, m := range b.Manifests {
		if m.Kind != kind {
			continue
		}
		var o T
		if data, err := m.JSON(); err == nil && json.Unmarshal(data, &o) == nil {
			objects = append(objects, o)
		}
	}
	return objects
}
