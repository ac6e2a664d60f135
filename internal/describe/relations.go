package describe

import (
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Relations are the dependencies within one catalog, in both directions. They are safe for concurrent use.
type Relations struct {
	// providers is by the text of a requirement, and dependents by the name of a package.
	providers, dependents map[string][]*catalogv1.Relative
}

// NewRelations reads a valid catalog, which may be light.
func NewRelations(c *catalog.Catalog) *Relations {
	r := &Relations{providers: map[string][]*catalogv1.Relative{}, dependents: map[string][]*catalogv1.Relative{}}
	meeting := c.Providers()
	for _, p := range c.Packages {
		head := p.Head()
		// The first bundle to need another package speaks for this one.
		for _, b := range slices.Insert(newestFirst(p.Bundles), 0, head) {
			// A valid catalog has no unreadable requirement.
			requirements, _ := b.Requirements()
			for _, requirement := range requirements {
				text := requirement.String()
				if _, known := r.providers[text]; !known {
					r.providers[text] = providersAmong(c, meeting(requirement))
				}
				// Nearly every package meets such a requirement, and none is needed for it.
				if requirement.Not == nil {
					r.addDependent(b, b == head, text)
				}
			}
		}
	}
	return r
}

func relative(b *catalog.Bundle, isHead bool) *catalogv1.Relative {
	return &catalogv1.Relative{Package: b.Package, Bundle: b.Name, Version: b.Version.String(), DefaultHead: isHead}
}

// providersAmong picks a bundle for each package: its default head, or else the highest. The heads come first.
func providersAmong(c *catalog.Catalog, bundles []*catalog.Bundle) []*catalogv1.Relative {
	var heads, others []*catalogv1.Relative
	byPackage := map[string][]*catalog.Bundle{}
	for _, b := range bundles {
		byPackage[b.Package] = append(byPackage[b.Package], b)
	}
	for _, p := range c.Packages {
		versions := byPackage[p.Name]
		switch {
		case versions == nil:
		case slices.Contains(versions, p.Head()):
			heads = append(heads, relative(p.Head(), true))
		default:
			others = append(others, relative(slices.MaxFunc(versions, catalog.Compare), false))
		}
	}
	return append(heads, others...)
}

// addDependent records a bundle's requirement with each other package that meets it.
func (r *Relations) addDependent(b *catalog.Bundle, isHead bool, requirement string) {
	for _, provider := range r.providers[requirement] {
		name := provider.GetPackage()
		if name == b.Package {
			continue
		}
		// Packages come one after another, so this one can only be the last.
		listed := r.dependents[name]
		if len(listed) == 0 || listed[len(listed)-1].GetPackage() != b.Package {
			listed = append(listed, relative(b, isHead))
			r.dependents[name] = listed
		}
		dependent := listed[len(listed)-1]
		if dependent.GetBundle() == b.Name && !slices.Contains(dependent.Needs, requirement) {
			dependent.Needs = append(dependent.Needs, requirement)
		}
	}
}

// AddTo gives a described bundle its providers and dependents. They are shared, and must not be changed.
func (r *Relations) AddTo(b *catalogv1.Bundle) {
	for _, requirement := range b.GetRequirements() {
		requirement.Providers = r.providers[requirement.GetText()]
	}
	b.Dependents = r.dependents[b.GetPackage()]
}
