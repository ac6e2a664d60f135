// Package describe tells people what a package is and what installing it would
// do, in the messages of chandler.catalog.v1. Every way of browsing shows these.
package describe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/bundle"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/review"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Bundle describes one of a package's bundles, which must not be light. It leaves out
// what depends on other packages, for which there are [Relations] and the package instructions.
func Bundle(p *catalog.Package, b *catalog.Bundle) *catalogv1.Bundle {
	csv := readCSVFields(b)
	description := cmp.Or(csv.Description, p.Description)
	readable, evidence := withEvidence(b)
	contents := review.Read(readable)
	// If the package is light, its own copy of the bundle has the needs worked out already.
	needs := cmp.Or(p.Bundle(b.Name), b).Light().Needs

	described := &catalogv1.Bundle{
		Name:            b.Name,
		Package:         p.Name,
		Version:         b.Version.String(),
		Release:         b.Release,
		Image:           b.Image,
		Deprecation:     b.Deprecation,
		Channels:        channelsWith(p, b),
		DisplayName:     cmp.Or(strings.TrimSpace(csv.DisplayName), p.Name),
		Synopsis:        cmp.Or(synopsis(csv.Annotations["description"]), synopsis(description)),
		Description:     description,
		Provider:        csv.Provider.Name,
		Maintainers:     wire.Map(csv.Maintainers, maintainer),
		Links:           links(csv),
		CapabilityLevel: csv.Annotations["capabilities"],
		Categories:      distinct(strings.Split(csv.Annotations["categories"], ",")),
		Keywords:        distinct(csv.Keywords),
		Needs:           wire.Needs(needs),
		ProvidedApis:    providedAPIs(b, csv),
		Requirements:    requirements(b),
		RelatedImages:   relatedImages(b),
		Manifests:       wire.Map(b.Manifests, wire.ManifestInfo),
		Properties:      wire.Map(b.Properties, wire.Property),
		Evidence:        evidence,
		Webhooks:        wire.Map(contents.Webhooks(), webhook),
		Images:          images(b, contents),
		Examples:        examples(csv.Annotations["alm-examples"]),
		RuntimeClasses:  runtimeClasses(readable),
		NodeSetup:       nodeSetup(readable),
		Scheduler:       scheduler(readable),
		Chart:           chart(b, csv),
	}
	if evidence == catalogv1.Evidence_EVIDENCE_SUMMARY {
		described.Needs.CrdApiVersions = readable.Light().Needs.CRDAPIVersions
	}
	described.Kinds = kinds(readable, described)

	access := readAccess(contents, needs.InstallModes)
	described.Permissions = access.permissions
	described.Risks = risks(access.risks, contents, described)
	return described
}

// channelsWith names the channels that list a bundle.
func channelsWith(p *catalog.Package, b *catalog.Bundle) []string {
	var names []string
	for _, c := range p.Channels {
		if _, listed := c.Entry(b.Name); listed {
			names = append(names, c.Name)
		}
	}
	return names
}

func maintainer(m csvMaintainer) *catalogv1.Maintainer {
	return &catalogv1.Maintainer{Name: m.Name, Email: m.Email}
}

// links returns the author's links and the source repository, each address once.
func links(csv csvFields) []*catalogv1.Link {
	repository := csvLink{Name: "Source", URL: csv.Annotations["repository"]}
	var found []*catalogv1.Link
	for _, link := range append(csv.Links, repository) {
		repeated := slices.ContainsFunc(found, func(other *catalogv1.Link) bool { return other.Uri == link.URL })
		if link.URL == "" || repeated {
			continue
		}
		found = append(found, &catalogv1.Link{Title: cmp.Or(link.Name, link.URL), Uri: link.URL})
	}
	return found
}

// relatedImages returns them sorted, without the bundle's own.
func relatedImages(b *catalog.Bundle) []string {
	var images []string
	for _, related := range b.RelatedImages {
		if related.Image != b.Image {
			images = append(images, related.Image)
		}
	}
	images = distinct(images)
	slices.Sort(images)
	return images
}

// images returns what `chandler images` lists for the bundle. It too leaves out a name that is no reference.
func images(b *catalog.Bundle, contents review.Contents) []string {
	var full []string
	for _, name := range append(contents.Images(), b.Image) {
		if image, err := bundle.FullReference(name); err == nil {
			full = append(full, image)
		}
	}
	slices.Sort(full)
	return slices.Compact(full)
}

// distinct trims the words, and drops those that are empty or repeated.
func distinct(words []string) []string {
	var kept []string
	for _, word := range words {
		word = strings.TrimSpace(word)
		if word != "" && !slices.Contains(kept, word) {
			kept = append(kept, word)
		}
	}
	return kept
}

// providedAPIs gathers the versions of each kind, and adds the author's words about it.
func providedAPIs(b *catalog.Bundle, csv csvFields) []*catalogv1.ProvidedApi {
	var apis []*catalogv1.ProvidedApi
	for _, gvk := range b.ProvidedAPIs() {
		i := slices.IndexFunc(apis, func(api *catalogv1.ProvidedApi) bool {
			return api.Group == gvk.Group && api.Kind == gvk.Kind
		})
		if i < 0 {
			i = len(apis)
			apis = append(apis, &catalogv1.ProvidedApi{Group: gvk.Group, Kind: gvk.Kind})
		}
		apis[i].Versions = append(apis[i].Versions, gvk.Version)
	}

	owned := slices.Concat(
		csv.CustomResourceDefinitions.Owned,
		csv.CRDDescriptions.Owned,
		csv.APIServiceDefinitions.Owned,
	)
	for _, provided := range apis {
		for _, api := range owned {
			plural, group := api.resource()
			if api.Kind != provided.Kind || group != provided.Group {
				continue
			}
			provided.Aggregated = provided.Aggregated || api.Group != ""
			provided.Plural = cmp.Or(provided.Plural, plural)
			provided.DisplayName = cmp.Or(provided.DisplayName, api.DisplayName)
			provided.Description = cmp.Or(provided.Description, api.Description)
		}
	}
	return apis
}

func requirements(b *catalog.Bundle) []*catalogv1.Requirement {
	// A valid catalog has no unreadable requirement.
	list, _ := b.Requirements()
	return wire.Map(list, requirement)
}

func requirement(r catalog.Requirement) *catalogv1.Requirement {
	described := &catalogv1.Requirement{
		Text:         r.String(),
		Package:      r.Package,
		VersionRange: r.Range.String(),
		RuntimeClass: r.RuntimeClass,
		Scheduler:    r.Scheduler,
		Message:      r.Message,
	}
	if r.API != nil {
		described.Api = wire.API(*r.API)
	}
	return described
}
