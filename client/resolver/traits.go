package resolver

import (
	"slices"

	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/celrule"
	"github.com/chandler-dev/chandler/internal/format/kubeversion"
)

// traits is a bundle's properties, decoded.
type traits struct {
	// provides lists the bundle's capabilities.
	provides []string
	// exclusive is the part of provides that no two operators may share: all but labels.
	exclusive    []string
	requirements []*requirement
	// unreadable is the error of the first requirement that cannot be read.
	unreadable error
	// prohibited is set by olm.deprecated.
	prohibited bool
	// clusterScoped is set if it holds a runtime class or a scheduler, which no namespace confines.
	clusterScoped bool
	// isPrivate is set for a chart that provides nothing. It serves no other namespace, and so each may have it.
	isPrivate bool

	// needs and minKubeVersion are set only for the bundles of an [Index]: what is installed runs already.
	needs *catalog.Needs
	// minKubeVersion is zero if the bundle states none, or none that can be read.
	minKubeVersion semver.Version
	// chartKubeVersion is a range as Helm reads it, or empty.
	chartKubeVersion string
}

// A requirement keeps the strings that would otherwise be formatted at each use.
type requirement struct {
	catalog.Requirement
	text       string
	capability string
}

func newRequirement(r catalog.Requirement) *requirement {
	return &requirement{Requirement: r, text: r.String(), capability: r.Capability()}
}

// A decoder remembers properties, most of which a package's versions share.
type decoder map[propertyKey]decodedProperty

type propertyKey struct{ propertyType, value string }

type decodedProperty struct {
	capability  string
	requirement *requirement
	err         error
}

func (d decoder) traitsOf(b *catalog.Bundle) *traits {
	t := &traits{}
	for _, p := range b.Properties {
		t.add(p.Type, d.decode(p))
	}
	if chart := b.Chart(); chart != nil {
		// A chart has that mark only for the resolvers that cannot install it.
		t.prohibited = false
		t.chartKubeVersion = chart.KubeVersion
		t.isPrivate = !t.clusterScoped && len(b.ProvidedAPIs()) == 0
	}
	// Packages come first: one that is named should be the one to provide the APIs required beside it.
	slices.SortStableFunc(t.requirements, func(a, b *requirement) int {
		return trueFirst(a.Package != "", b.Package != "")
	})
	return t
}

func (t *traits) setNeeds(needs *catalog.Needs) {
	t.needs = needs
	if needs.MinKubeVersion == "" {
		return
	}
	if version, err := kubeversion.Parse(needs.MinKubeVersion); err == nil {
		t.minKubeVersion = version
	}
}

func (t *traits) add(propertyType string, decoded decodedProperty) {
	switch propertyType {
	case catalog.TypeDeprecated:
		t.prohibited = true
	case catalog.TypeRuntimeClass, catalog.TypeScheduler:
		t.clusterScoped = true
	}
	if t.unreadable == nil {
		t.unreadable = decoded.err
	}
	if decoded.requirement != nil && !slices.Contains(t.requirements, decoded.requirement) {
		t.requirements = append(t.requirements, decoded.requirement)
	}
	if decoded.capability != "" && !slices.Contains(t.provides, decoded.capability) {
		t.provides = append(t.provides, decoded.capability)
		if propertyType != catalog.TypeLabel {
			t.exclusive = append(t.exclusive, decoded.capability)
		}
	}
}

func (d decoder) decode(p catalog.Property) decodedProperty {
	key := propertyKey{p.Type, string(p.Value)}
	decoded, known := d[key]
	if !known {
		decoded = decodeProperty(p)
		d[key] = decoded
	}
	return decoded
}

func decodeProperty(p catalog.Property) decodedProperty {
	r, isRequirement, err := p.Requirement()
	if err != nil {
		return decodedProperty{err: err}
	}
	if !isRequirement {
		return decodedProperty{capability: p.Capability()}
	}
	return decodedProperty{requirement: newRequirement(r), err: checkRules(r)}
}

// checkRules fails if any CEL rule within a requirement does not compile.
func checkRules(r catalog.Requirement) error {
	if r.CEL != "" {
		_, err := celrule.Compile(r.CEL)
		return err
	}
	for _, part := range slices.Concat(r.All, r.Any, r.Not) {
		if err := checkRules(part); err != nil {
			return err
		}
	}
	return nil
}
