package resolver

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
)

// choiceOf describes a chosen candidate. Requires, and the Reason of a dependency, are set with its group.
func (p *problem) choiceOf(c *candidate) Choice {
	choice := Choice{
		Bundle:        c.bundle,
		Channel:       c.channel,
		AllNamespaces: c.clusterWide,
		Targets:       c.targets,
		Path:          c.path,
	}
	source := c.catalog
	if c.slot == nil {
		choice.Subscription = p.generatedName(c)
		choice.Generated = true
		choice.Catalog = source.Name
		if p.isClusterCatalog(source) {
			choice.Subscription = p.generatedExtensionName(c)
			choice.ExtensionNamespace = c.namespace
		}
	} else {
		source = c.slot.catalog
		p.describeSubscribed(c, &choice)
	}

	// A Subscription on hold may have lost its catalog, or its package.
	if source == nil {
		return choice
	}
	if pkg := source.Index.packages[c.bundle.Package]; pkg != nil {
		choice.Catalog = source.Name
		choice.Deprecations = deprecationsOf(pkg, choice.Channel, c.bundle.Name)
	}
	return choice
}

var notInName = regexp.MustCompile(`[^a-z0-9.-]+`)

// objectName returns a text as a name that Kubernetes takes.
func objectName(text string) string {
	name := notInName.ReplaceAllString(strings.ToLower(text), "-")
	return strings.Trim(name, "-.")
}

// generatedName returns the name that OLM gives the Subscription of a dependency.
func (p *problem) generatedName(c *candidate) Name {
	source := c.catalog.Name
	sourceNamespace := cmp.Or(source.Namespace, p.request.GlobalNamespace)
	name := strings.Join([]string{c.bundle.Package, c.channel, source.Name, sourceNamespace}, "-")
	return Name{Namespace: c.namespace, Name: objectName(name)}
}

// generatedExtensionName returns the package's own name, unless another namespace could want that too, or has it.
func (p *problem) generatedExtensionName(c *candidate) Name {
	name := Name{Name: objectName(c.bundle.Package)}
	hasName := func(s Subscription) bool { return s.Name == name }
	if !c.clusterWide || slices.ContainsFunc(p.request.Subscriptions, hasName) {
		name.Name += "-" + c.namespace
	}
	return name
}

func deprecationsOf(pkg *catalog.Package, channelName, bundleName string) Deprecations {
	deprecations := Deprecations{Package: pkg.Deprecation}
	if c := pkg.Channel(channelName); c != nil {
		deprecations.Channel = c.Deprecation
	}
	if b := pkg.Bundle(bundleName); b != nil {
		deprecations.Bundle = b.Deprecation
	}
	return deprecations
}

// describeSubscribed fills in the choice for a candidate that has a Subscription.
func (p *problem) describeSubscribed(c *candidate, choice *Choice) {
	s := c.slot
	choice.Subscription = s.subscription.Name
	choice.Catalog = s.subscription.Catalog
	if s.installed != nil {
		choice.Installed = s.installed.bundle
	}
	if s.subscription.Extension != nil {
		choice.ExtensionNamespace = s.namespace
	}
	if s.subscription.Hold != "" {
		choice.Channel = s.subscription.Channel
		choice.Reason = "it stays as it is, because " + s.subscription.Hold
		return
	}

	ch := s.channelOf(c)
	choice.Channel = ch.Name
	offered := ch.bundles
	if s.subscription.Extension != nil {
		offered = s.newestListed()
	}
	for _, b := range offered {
		if !s.withinPin(b) && isNewer(b, c.bundle) && !slices.Contains(c.path, b) {
			choice.Available = append(choice.Available, b)
		}
	}
	for _, r := range s.rejected {
		if isNewer(r.bundle, c.bundle) {
			choice.PassedOver = append(choice.PassedOver, PassedOver{Bundle: r.bundle.Name, Reason: r.reason})
		}
	}

	best := p.nodes[s.options[0]].candidate
	if best != nil && best != c {
		choice.HeldBack = p.explain(s, best.Var, s.goalText(best.bundle))
	}
	choice.Reason = s.reasonFor(choice, ch)
}

func isNewer(b, than *catalog.Bundle) bool { return catalog.Compare(b, than) > 0 }

// channelOf returns the channel that a candidate comes from. For what is installed, that is the first of the
// slot's channels that lists it, or else simply the first.
func (s *slot) channelOf(c *candidate) channel {
	for _, ch := range s.channels {
		if c.channel != "" && c.channel != ch.Name {
			continue
		}
		if _, listed := ch.Entry(c.bundle.Name); listed {
			return ch
		}
	}
	return s.channels[0]
}

func (s *slot) reasonFor(choice *Choice, ch channel) string {
	where := ch.text
	isHead := len(ch.bundles) > 0 && ch.bundles[0].Name == choice.Bundle.Name
	if s.subscription.Extension != nil {
		where = s.sourceText()
		isHead = false
	}
	switch {
	case isHead:
		return "it is the head of " + where
	case len(choice.Path) > 1:
		return fmt.Sprintf("it is the next step to %s in %s", choice.Path[len(choice.Path)-1].Version, where)
	case choice.HeldBack != nil:
		return "it is the best version in " + where + " whose requirements can be met"
	case len(choice.PassedOver) > 0 && (s.subscription.Extension == nil || s.pin == nil):
		return "it is the best version in " + where + " that can run here"
	case s.pinText() != "":
		return "it is the best match for " + s.pinText() + " in " + where
	case s.subscription.Extension != nil && choice.Changes():
		return "it is the best version in " + where
	default:
		return "nothing in " + where + " upgrades it"
	}
}
