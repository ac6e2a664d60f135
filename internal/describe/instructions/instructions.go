// Package instructions writes what installs one bundle: YAML or a command, for each kind of installer.
// Each text gives that very bundle. Where an installer cannot, there is a reason in its place.
package instructions

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// catalogName stands for the reader's own CatalogSource or ClusterCatalog, and catalogNamespace for where that is.
const (
	catalogName      = "my-catalog"
	catalogNamespace = "olm"
)

// A Request names what to install.
type Request struct {
	// Package and Bundle are of the catalog in Index. They may be light.
	Package *catalog.Package
	Bundle  *catalog.Bundle
	Index   *resolver.Index
	// Described is the bundle's description.
	Described *catalogv1.Bundle
	// Channel must list the bundle; see [ChannelFor].
	Channel string
	// Pinned asks to stay at this version, even if it is the channel's head.
	Pinned bool
}

// ChannelFor checks that a channel lists a bundle. With no name given, it takes the default
// channel if that lists it, and else the one with the highest head that does.
func ChannelFor(p *catalog.Package, b *catalog.Bundle, name string) (string, error) {
	listing := slices.DeleteFunc(slices.Clone(p.Channels), func(c *catalog.Channel) bool {
		_, listed := c.Entry(b.Name)
		return !listed
	})
	wanted := cmp.Or(name, p.DefaultChannel)
	if slices.Contains(listing, p.Channel(wanted)) {
		return wanted, nil
	}
	if len(listing) == 0 {
		return "", fmt.Errorf("package %q, a channel with %q %w", p.Name, b.Name, catalog.ErrNotFound)
	}

	best := slices.MaxFunc(listing, func(x, y *catalog.Channel) int {
		return catalog.Compare(headOf(p, x), headOf(p, y))
	})
	if name != "" {
		const format = "package %q, channel %q, bundle %q %w; it is in channel %q"
		return "", fmt.Errorf(format, p.Name, name, b.Name, catalog.ErrNotFound, best.Name)
	}
	return best.Name, nil
}

// headOf takes a channel of a valid package.
func headOf(p *catalog.Package, c *catalog.Channel) *catalog.Bundle {
	head, _ := c.Head()
	return p.Bundle(head)
}

// A writer has what the instructions for every installer share.
type writer struct {
	Request
	placement placement
	// modesClash is set if no OperatorGroup suits both the bundle and the newest of its dependencies.
	modesClash bool
	// unresolved says why this catalog alone does not give the bundle, if it does not.
	unresolved string
}

// For returns the instructions for each installer. It fails only if ctx ends.
func For(ctx context.Context, request Request) ([]*catalogv1.Instructions, error) {
	w := &writer{Request: request}
	isHead := headOf(w.Package, w.Package.Channel(w.Channel)) == w.Bundle
	w.Pinned = w.Pinned || !isHead
	if err := w.place(ctx); err != nil {
		return nil, err
	}
	// With a dependency missing, a Subscription that is free to choose could take an older version.
	w.Pinned = w.Pinned || w.unresolved != ""

	all := []*catalogv1.Instructions{w.forChandler(), w.forOLM(), w.forClusterExtension(), w.forCommand()}
	for _, instructions := range all {
		w.finish(instructions)
	}
	return all, nil
}

// finish adds what holds for every installer.
func (w *writer) finish(instructions *catalogv1.Instructions) {
	if w.Bundle.Chart() == nil && w.hasProperty(catalog.TypeDeprecated) {
		instructions.Text = ""
		instructions.Notes = []string{"The catalog marks this version olm.deprecated, so it must not be installed."}
	}
	if instructions.Text == "" {
		instructions.Pinned = false
		return
	}
	instructions.Unresolved = w.unresolved
	if slices.Contains(w.Described.GetNeeds().GetCrdApiVersions(), "apiextensions.k8s.io/v1beta1") {
		const note = "It has v1beta1 CRDs, so it installs only on Kubernetes 1.21 and older."
		instructions.Notes = slices.Insert(instructions.Notes, 0, note)
	}
}

func (w *writer) hasProperty(types ...string) bool {
	return slices.ContainsFunc(w.Bundle.Properties, func(p catalog.Property) bool {
		return slices.Contains(types, p.Type)
	})
}

func (w *writer) isOperator() bool {
	kinds := w.Described.GetKinds()
	return w.Bundle.Chart() == nil && slices.Contains(kinds, catalogv1.PackageKind_PACKAGE_KIND_OPERATOR)
}

// listed returns the channel's bundles, skipped or not.
func (w *writer) listed() []*catalog.Bundle {
	var bundles []*catalog.Bundle
	for _, e := range w.Package.Channel(w.Channel).Entries {
		bundles = append(bundles, w.Package.Bundle(e.Name))
	}
	return bundles
}

// twins returns the channel's bundles that a pin to this version allows. They differ in build metadata or release.
func (w *writer) twins() []*catalog.Bundle {
	return slices.DeleteFunc(w.listed(), func(b *catalog.Bundle) bool { return !b.Version.EQ(w.Bundle.Version) })
}

func refusal(installer catalogv1.Installer, reason string) *catalogv1.Instructions {
	return &catalogv1.Instructions{Installer: installer, Notes: []string{reason}}
}

// Name is the word for an installer in a flag or an address, as in "cluster-extension".
func Name(installer catalogv1.Installer) string {
	name := strings.TrimPrefix(installer.String(), "INSTALLER_")
	return strings.ToLower(strings.ReplaceAll(name, "_", "-"))
}

// IsName reports whether a word is the [Name] of an installer.
func IsName(word string) bool {
	for number := range catalogv1.Installer_name {
		if number != 0 && Name(catalogv1.Installer(number)) == word {
			return true
		}
	}
	return false
}

// Title is what a page calls an installer.
func Title(installer catalogv1.Installer) string {
	switch installer {
	case catalogv1.Installer_INSTALLER_CHANDLER:
		return "Chandler"
	case catalogv1.Installer_INSTALLER_OLM:
		return "Stock OLM"
	case catalogv1.Installer_INSTALLER_CLUSTER_EXTENSION:
		return "ClusterExtension"
	default:
		return "Command"
	}
}
