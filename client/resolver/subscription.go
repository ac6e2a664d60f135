package resolver

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// lookUpSubscription finds the catalog, package and channels that a slot's Subscription names, or says what
// is wrong with it.
func (p *problem) lookUpSubscription(s *slot) *Explanation {
	sub := s.subscription
	if sub.Hold != "" && s.installed == nil {
		return s.invalid(sub.Hold)
	}

	if sub.Extension != nil {
		return p.lookUpExtension(s)
	}

	failure := p.lookUpCatalog(s)
	if sub.Hold != "" {
		// What is on hold stays as it is, with or without its catalog.
		return nil
	}
	if failure != nil {
		return failure
	}

	if sub.Version != "" {
		pin, err := catalog.ParsePin(sub.Version)
		if err != nil {
			return s.invalid(err.Error(), "correct spec.version")
		}
		s.pin = pin.Contains
	}

	s.source = s.catalog.Index.packages[s.pkg]
	if s.source == nil {
		return s.invalid(fmt.Sprintf("catalog %s has no package %q", s.catalog.Name, s.pkg), p.packageRemedy(s))
	}

	s.channels = s.catalog.Index.channels[s.source]
	if sub.Channel != "" {
		s.channels = filter(s.channels, func(c channel) bool { return c.Name == sub.Channel })
	}
	if len(s.channels) == 0 {
		return s.unknownChannel()
	}
	return s.checkPin()
}

// lookUpCatalog sets a slot's catalog, or says why its Subscription cannot use the one that it names.
func (p *problem) lookUpCatalog(s *slot) *Explanation {
	name := s.subscription.Catalog
	c := p.catalogNamed(name)
	if c == nil {
		fact := Fact{Kind: Offers, Text: fmt.Sprintf("there is no catalog %s", name)}
		return s.failure(CatalogUnavailable, fact, p.catalogRemedy(s))
	}
	if !p.sees(s.namespace, c) {
		fact := Fact{Kind: Offers, Text: fmt.Sprintf("namespace %s cannot see catalog %s", s.namespace, name)}
		return s.failure(Invalid, fact, "create the CatalogSource in "+s.namespace)
	}
	if c.Index == nil {
		fact := Fact{Kind: Offers, Text: unreadableText(c)}
		return s.failure(CatalogUnavailable, fact, "bring that catalog back")
	}
	s.catalog = c
	return nil
}

// catalogRemedy suggests what to do about a catalog that does not exist.
func (p *problem) catalogRemedy(s *slot) string {
	name := s.subscription.Catalog.Name
	var known []string
	for _, c := range slices.Backward(p.visibleCatalogs(s.namespace, nil)) {
		if c.Name.Name == name {
			return fmt.Sprintf("set spec.sourceNamespace to %q", c.Name.Namespace)
		}
		known = append(known, c.Name.Name)
	}
	if near, ok := spelling.Nearest(name, known); ok {
		return fmt.Sprintf("set spec.source to %q", near)
	}
	return "create that CatalogSource"
}

// packageRemedy suggests what to do about a package that the slot's catalog lacks.
func (p *problem) packageRemedy(s *slot) string {
	for _, c := range p.visibleCatalogs(s.namespace, nil) {
		if c.Index != nil && c.Index.packages[s.pkg] != nil {
			return fmt.Sprintf("take it from catalog %s", c.Name)
		}
	}
	if near, ok := s.catalog.Index.packageNames.Nearest(s.pkg); ok {
		return fmt.Sprintf("set spec.name to %q", near)
	}
	return "correct spec.name"
}

func (s *slot) unknownChannel() *Explanation {
	name := s.subscription.Channel
	known := s.source.ChannelNames()
	near, _ := spelling.Nearest(name, known)
	return s.invalid(
		fmt.Sprintf("%s has no channel %q, only %s", s.pkg, name, joinWithAnd(quoted(known))),
		fmt.Sprintf("set spec.channel to %q", cmp.Or(near, s.source.DefaultChannel)),
	)
}

func (s *slot) invalid(text string, remedies ...string) *Explanation {
	return s.failure(Invalid, Fact{Kind: Offers, Package: s.pkg, Text: text}, remedies...)
}
