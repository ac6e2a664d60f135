package describe

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// KindRecords names the APIs that any version of a valid package provides, those of its head first.
// A light package gives guessed plurals, and no short names.
func KindRecords(p *catalog.Package) []*catalogv1.KindRecord {
	head := p.Head()
	var records []*catalogv1.KindRecord
	seen := map[string]bool{}
	for _, b := range slices.Insert(newestFirst(p.Bundles), 0, head) {
		// Most versions have the same properties, so each is decoded once.
		var unseen catalog.Bundle
		for _, property := range b.Properties {
			if property.Type == catalog.TypeGVK && !seen[string(property.Value)] {
				seen[string(property.Value)] = true
				unseen.Properties = append(unseen.Properties, property)
			}
		}
		if unseen.Properties == nil {
			continue
		}

		for _, record := range kindRecords(b, unseen.ProvidedAPIs()) {
			if b != head {
				record.Bundle = b.Name
				record.BundleVersion = b.Version.String()
			}
			records = append(records, record)
		}
	}
	return records
}

// kindRecords gathers the versions of each kind, and looks up its other names in the bundle.
func kindRecords(b *catalog.Bundle, apis []catalog.GVK) []*catalogv1.KindRecord {
	readable, _ := withEvidence(b)
	var records []*catalogv1.KindRecord
	for _, api := range apis {
		isSame := func(r *catalogv1.KindRecord) bool { return r.Group == api.Group && r.Kind == api.Kind }
		if i := slices.IndexFunc(records, isSame); i >= 0 {
			records[i].Versions = append(records[i].Versions, api.Version)
			continue
		}
		crd, _ := findCRD(readable, api)
		records = append(records, &catalogv1.KindRecord{
			Group:      api.Group,
			Kind:       api.Kind,
			Versions:   []string{api.Version},
			Plural:     cmp.Or(crd.names.Plural, guessPlural(api.Kind)),
			ShortNames: crd.names.ShortNames,
		})
	}
	return records
}

// guessPlural follows the rules of English, as the tools that generate CRDs do.
func guessPlural(kind string) string {
	name := strings.ToLower(kind)
	endsIn := func(endings ...string) bool {
		return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(name, ending) })
	}
	switch {
	case endsIn("s", "x", "ch", "sh"):
		return name + "es"
	case endsIn("y") && !endsIn("ay", "ey", "oy"):
		return strings.TrimSuffix(name, "y") + "ies"
	default:
		return name + "s"
	}
}
