//go:build corpus

package corpus

import (
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	helmsemver "github.com/Masterminds/semver/v3"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// A reader follows instructions as each installer would, in a cluster whose
// namespace operators has OLM's OperatorGroup for all namespaces.
type reader struct {
	*testing.T
	catalog *catalog.Catalog
	index   *resolver.Index
	// withoutModes is the catalog as stock OLM's resolver sees it.
	withoutModes *resolver.Index
}

func newReader(t *testing.T) reader {
	light := corpus(t).Light()
	blind := light.Light()
	for _, p := range blind.Packages {
		for i, b := range p.Bundles {
			copied := *b
			copied.Needs = &catalog.Needs{}
			p.Bundles[i] = &copied
		}
	}
	return reader{T: t, catalog: light, index: resolver.NewIndex(light), withoutModes: resolver.NewIndex(blind)}
}

func TestInstructionsGiveTheVersionThatIsShown(t *testing.T) {
	t.Parallel()
	r := newReader(t)
	service := serveInProcess(t, fixture.PublishedDB(t)).Service()
	tally := map[string]int{}
	check := func(p *catalog.Package, channel, bundle string, pinned bool) {
		request := &catalogv1.GetBundleRequest{Package: p.Name, Bundle: bundle, Channel: channel, Pinned: pinned}
		for _, offered := range must.Get(service.GetBundle(t.Context(), request)).GetInstructions() {
			if offered.GetText() == "" {
				tally[offered.GetNotes()[0]]++
				continue
			}
			tally[offered.GetInstaller().String()]++
			got, err := r.follow(offered)
			if err != nil || got != bundle || offered.GetUnresolved() != "" {
				t.Errorf("%s in %s: got %q and %v from %v", bundle, channel, got, err, offered)
			}
		}
	}

	sample := samplePackages(t, 40, "kernel-module-management-hub", "keycloak-operator", "ndmspc-operator")
	for _, p := range corpus(t).Packages {
		check(p, p.DefaultChannel, p.Head().Name, false)
	}
	for _, p := range sample {
		for _, channel := range p.Channels {
			check(p, channel.Name, must.Get(channel.Head()), true)
			for _, e := range channel.Entries {
				check(p, channel.Name, e.Name, false)
			}
		}
	}
	t.Logf("offered or refused: %v", tally)
}

// An offeredObject has the fields of every kind in the instructions.
type offeredObject struct {
	APIVersion, Kind string
	Metadata         struct{ Name, Namespace string }
	Spec             struct {
		TargetNamespaces                    []string
		Name, Channel, Version, StartingCSV string
		InstallPlanApproval, Namespace      string
		Source                              extensionSource
		Config                              struct {
			Inline struct{ WatchNamespace string }
		}
	}
}

// An extensionSource is empty for a Subscription, whose source is text.
type extensionSource struct {
	Catalog struct {
		PackageName, Version string
		Channels             []string
	}
}

func (s *extensionSource) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	type plain extensionSource
	return yaml.Unmarshal(data, (*plain)(s))
}

// follow returns the bundle that some instructions install.
func (r reader) follow(offered *catalogv1.Instructions) (string, error) {
	if offered.GetInstaller() == catalogv1.Installer_INSTALLER_COMMAND {
		return r.followCommand(offered.GetText())
	}

	namespaces := []string{"operators"}
	group := resolver.Namespace{Name: "operators", InstallModes: []catalog.InstallMode{catalog.AllNamespaces}}
	for document := range strings.SplitSeq(offered.GetText(), "---\n") {
		var o offeredObject
		must.Do(yaml.Unmarshal([]byte(document), &o))
		for _, used := range append(o.Spec.TargetNamespaces, o.Metadata.Namespace, o.Spec.Namespace) {
			if used != "" && !slices.Contains(namespaces, used) {
				return "", fmt.Errorf("the namespace %s does not exist", used)
			}
		}
		switch o.Kind {
		case "Namespace":
			namespaces = append(namespaces, o.Metadata.Name)
		case "OperatorGroup":
			group = groupFor(o.Metadata.Namespace, o.Spec.TargetNamespaces...)
		case "ClusterExtension":
			return r.followExtension(o)
		case "Subscription":
			return r.followSubscription(o, group, offered)
		}
	}
	return "", errors.New("it installs nothing")
}

func groupFor(namespace string, targets ...string) resolver.Namespace {
	mode := catalog.MultiNamespace
	switch {
	case slices.Equal(targets, []string{namespace}):
		mode = catalog.OwnNamespace
	case len(targets) == 1:
		mode = catalog.SingleNamespace
	}
	return resolver.Namespace{Name: namespace, InstallModes: []catalog.InstallMode{mode}, Targets: targets}
}

func (r reader) followSubscription(
	o offeredObject, group resolver.Namespace, offered *catalogv1.Instructions,
) (string, error) {
	subscription := resolver.Subscription{
		Name:        resolver.Name{Namespace: o.Metadata.Namespace, Name: o.Metadata.Name},
		Package:     o.Spec.Name,
		Channel:     o.Spec.Channel,
		StartingCSV: o.Spec.StartingCSV,
	}
	if offered.GetInstaller() == catalogv1.Installer_INSTALLER_CHANDLER {
		subscription.Version = o.Spec.Version
		chosen, err := r.choose(r.index, subscription, group)
		return chosen[o.Spec.Name], err
	}

	if group.Name != o.Metadata.Namespace {
		return "", fmt.Errorf("the namespace %s has no OperatorGroup", o.Metadata.Namespace)
	}
	if offered.GetPinned() && o.Spec.InstallPlanApproval != "Manual" {
		return "", errors.New("stock OLM would upgrade it at once")
	}
	chosen, err := r.choose(r.withoutModes, subscription, group)
	for name, bundle := range chosen {
		if !slices.Contains(r.catalog.Package(name).Bundle(bundle).Needs.InstallModes, group.InstallModes[0]) {
			return "", fmt.Errorf("stock OLM would take %s, which lacks %s", bundle, group.InstallModes[0])
		}
	}
	return chosen[o.Spec.Name], err
}

// choose returns the bundles to install, by package.
func (r reader) choose(
	index *resolver.Index, subscription resolver.Subscription, group resolver.Namespace,
) (map[string]string, error) {
	subscription.Catalog = resolver.Name{Name: "corpus"}
	result := must.Get(resolver.Resolve(r.Context(), resolver.Request{
		Catalogs:      []resolver.Catalog{{Name: subscription.Catalog, Index: index}},
		Namespaces:    []resolver.Namespace{group},
		Subscriptions: []resolver.Subscription{subscription},
	}))
	chosen := map[string]string{}
	for choice := range result.Choices() {
		chosen[choice.Bundle.Package] = choice.Bundle.Name
	}
	return chosen, result.Err()
}

func (r reader) followCommand(text string) (string, error) {
	flags := flag.NewFlagSet("chandler", flag.ContinueOnError)
	namespace := flags.String("n", "", "")
	channel := flags.String("channel", "", "")
	version := flags.String("version", "", "")
	words := strings.Fields(text)
	name := words[2]
	must.Do(flags.Parse(words[3:]))

	group := resolver.Namespace{Name: "operators", InstallModes: []catalog.InstallMode{catalog.AllNamespaces}}
	chosen, err := r.choose(r.index, resolver.Subscription{
		Name:    resolver.Name{Namespace: *namespace, Name: name},
		Package: name,
		Channel: *channel,
		Version: *version,
	}, group)
	return chosen[name], err
}

// followExtension chooses as OLM v1 does: the highest version in the range, by Masterminds' rules.
func (r reader) followExtension(o offeredObject) (string, error) {
	source := o.Spec.Source.Catalog
	p := r.catalog.Package(source.PackageName)
	var candidates []*catalog.Bundle
	for _, e := range p.Channel(source.Channels[0]).Entries {
		b := p.Bundle(e.Name)
		version := helmsemver.MustParse(b.Version.String())
		if source.Version == "" || must.Get(helmsemver.NewConstraint(source.Version)).Check(version) {
			candidates = append(candidates, b)
		}
	}
	if len(candidates) == 0 || len(source.Version) > 64 {
		return "", fmt.Errorf("no bundle is in the range %q", source.Version)
	}

	b := slices.MaxFunc(candidates, catalog.Compare)
	mode := catalog.AllNamespaces
	if watched := o.Spec.Config.Inline.WatchNamespace; watched != "" {
		mode = groupFor(o.Spec.Namespace, watched).InstallModes[0]
	}
	if requirements := must.Get(b.Requirements()); slices.ContainsFunc(requirements, isForOLM) {
		return "", errors.New("OLM v1 refuses dependencies")
	}
	if !slices.Contains(b.Needs.InstallModes, mode) {
		return "", fmt.Errorf("it lacks the install mode %s", mode)
	}
	return b.Name, nil
}

func isForOLM(r catalog.Requirement) bool {
	return r.RuntimeClass == "" && r.Scheduler == "" && r.Label == ""
}

// installsWhatThePagesOffer applies what chandler show prints, which is what the pages have, beside a global group.
func installsWhatThePagesOffer(c cluster) {
	const globalGroup = "operators/operatorgroups/global-operators"
	c.Apply(`{apiVersion: operators.coreos.com/v1, kind: OperatorGroup,
  metadata: {name: global-operators, namespace: operators}}`)
	defer c.Delete(globalGroup)

	for _, offer := range []struct{ name, version, installer, namespace, kind string }{
		{"keycloak-operator", "", "chandler", "keycloak-operator", "Keycloak"},
		{"cloudnative-pg", "1.26.0", "chandler", "operators", ""},
		{"postgresql", "", "olm", "operators", ""},
	} {
		selector := strings.TrimSuffix(offer.name+"@"+offer.version, "@")
		show := func(args ...string) string {
			args = append([]string{"show", selector, "--catalog", "grpc://" + c.catalogAddress}, args...)
			return string(must.Get(exec.Command(fixture.Chandler(c), args...).Output()))
		}
		c.Apply(strings.ReplaceAll(show("--install", offer.installer), "my-catalog", "operatorhubio-catalog"))

		there := cluster{c.Cluster, c.catalogAddress}
		there.Namespace = offer.namespace
		p := corpus(c).Package(offer.name)
		want := p.Head()
		if offer.version != "" {
			want = p.Find(offer.version)
		}
		there.AwaitReady(offer.name, want.Version.String())
		if offer.kind != "" {
			there.Apply(show("--example", offer.kind))
		}
		there.purge(offer.name)
	}
}
