// Package review says what one version of a bundle changes for a cluster, compared with another.
package review

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/distribution/reference"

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
	return slices.Concat(
		comparePermissions(before, after),
		compareCRDs(before, after),
		compareWebhooks(before, after),
		compareModes(before, after),
		CompareImages(before, after),
	)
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

// CompareImages works without manifests too, from the related images.
func CompareImages(before, after *catalog.Bundle) []Impact {
	found := impacts{topic: Images}
	old := imagesOf(before)
	current := imagesOf(after)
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

func imagesOf(b *catalog.Bundle) []string {
	// Validation reports a ClusterServiceVersion that cannot be read.
	images, _, _ := bundle.Images(b)
	for _, related := range b.RelatedImages {
		if related.Image != b.Image {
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
