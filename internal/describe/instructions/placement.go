package instructions

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
)

// sharedNamespace comes with OLM and with Chandler. Its operators watch all namespaces.
const sharedNamespace = "operators"

// A placement is where a bundle is installed, and what it watches.
type placement struct {
	namespace string
	// mode is empty if no OperatorGroup applies. Chandler then has each operator watch all that it can.
	mode catalog.InstallMode
	// targets are those of the OperatorGroup to create, if one is needed.
	targets []string
}

// placements returns one for each install mode of the bundle, the simplest first. There is at least one.
func (w *writer) placements() []placement {
	own := namespaceFor(w.Package.Name)
	all := []placement{
		{namespace: sharedNamespace, mode: catalog.AllNamespaces},
		{namespace: own, mode: catalog.OwnNamespace, targets: []string{own}},
		{namespace: own, mode: catalog.SingleNamespace, targets: []string{own + "-watched"}},
		{namespace: own, mode: catalog.MultiNamespace, targets: []string{own + "-watched", own + "-other"}},
	}
	supported := slices.DeleteFunc(all, func(p placement) bool { return !w.supports(p.mode) })
	switch {
	case len(supported) > 0:
		return supported
	case w.Bundle.Chart() != nil:
		return []placement{{namespace: own}}
	default:
		return []placement{{namespace: sharedNamespace, mode: catalog.AllNamespaces}}
	}
}

func (w *writer) supports(mode catalog.InstallMode) bool {
	return slices.Contains(w.Described.GetNeeds().GetInstallModes(), string(mode))
}

// namespaceFor leaves room for a suffix, and avoids the namespaces that a cluster has for other purposes.
func namespaceFor(packageName string) string {
	const maxLength = 55
	name := strings.TrimRight(packageName[:min(len(packageName), maxLength)], "-")
	taken := []string{"default", "kube-node-lease", "kube-public", "kube-system", catalogNamespace, sharedNamespace}
	if slices.Contains(taken, name) {
		return name + "-operator"
	}
	return name
}

// place chooses the simplest placement that suits the bundle's dependencies too, since they are installed beside it.
func (w *writer) place(ctx context.Context) error {
	candidates := w.placements()
	w.placement = candidates[0]
	if len(w.Described.GetRequirements()) == 0 {
		return nil
	}

	// Only Chandler can do without a group, which lets each of them have its own mode.
	groupless := placement{namespace: namespaceFor(w.Package.Name)}
	free, err := resolver.Resolve(ctx, w.resolverRequest(groupless))
	if err != nil {
		return err
	}
	for _, candidate := range candidates {
		result, err := resolver.Resolve(ctx, w.resolverRequest(candidate))
		if err != nil {
			return err
		}
		if failure := result.Err(); failure != nil {
			w.unresolved = cmp.Or(w.unresolved, failure.Error())
			continue
		}
		// Stock OLM ignores install modes as it chooses, so the group must not change the choice.
		if free.Err() != nil || chosen(result).Equal(chosen(free)) {
			w.placement, w.unresolved = candidate, ""
			return nil
		}
	}
	if free.Err() == nil {
		w.placement, w.unresolved = groupless, ""
		w.modesClash = true
	}
	return nil
}

func chosen(result resolver.Result) sets.Set[*catalog.Bundle] {
	bundles := sets.New[*catalog.Bundle]()
	for choice := range result.Choices() {
		bundles.Insert(choice.Bundle)
	}
	return bundles
}

func (w *writer) resolverRequest(p placement) resolver.Request {
	source := resolver.Name{Name: catalogName}
	request := resolver.Request{
		Catalogs: []resolver.Catalog{{Name: source, Index: w.Index}},
		Subscriptions: []resolver.Subscription{{
			Name:        resolver.Name{Namespace: p.namespace, Name: w.Package.Name},
			Catalog:     source,
			Package:     w.Package.Name,
			Channel:     w.Channel,
			StartingCSV: w.Bundle.Name,
		}},
	}
	if p.mode != "" {
		group := resolver.Namespace{Name: p.namespace, InstallModes: []catalog.InstallMode{p.mode}, Targets: p.targets}
		request.Namespaces = []resolver.Namespace{group}
	}
	return request
}

// placementNotes explains a placement that is not the usual one.
func (w *writer) placementNotes() []string {
	if w.modesClash {
		return []string{"It shares no install mode with what it needs, so its namespace must have no OperatorGroup."}
	}
	if w.placement.targets == nil {
		return nil
	}
	reason := "It cannot watch all namespaces"
	if w.supports(catalog.AllNamespaces) {
		reason = "What it needs cannot watch all namespaces"
	}
	if w.placement.mode == catalog.OwnNamespace {
		return []string{reason + ", so it gets one of its own. Create its resources there."}
	}
	return []string{reason + ", or its own. Set targetNamespaces to where its resources will be."}
}
