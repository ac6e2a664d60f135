package instructions

import (
	"cmp"
	"context"
	"slices"
	"strings"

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
		return []placement{{namespace: sharedNamespace}}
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
	var workable []placement
	for _, candidate := range append(candidates, groupless) {
		result, err := resolver.Resolve(ctx, w.resolverRequest(candidate))
		if err != nil {
			return err
		}
		if failure := result.Err(); failure != nil {
			w.unresolved = cmp.Or(w.unresolved, failure.Error())
			continue
		}
		if !passesOverForMode(result) {
			w.placement, w.unresolved = candidate, ""
			w.modesClash = candidate.mode == "" && candidates[0].mode != ""
			return nil
		}
		workable = append(workable, candidate)
	}
	if len(workable) > 0 {
		w.placement, w.unresolved = workable[0], ""
		w.modesClash = true
	}
	return nil
}

// passesOverForMode reports whether an older version of something was taken because of the OperatorGroup.
func passesOverForMode(result resolver.Result) bool {
	isForMode := func(p resolver.PassedOver) bool { return strings.Contains(p.Reason, "install mode") }
	for choice := range result.Choices() {
		if slices.ContainsFunc(choice.PassedOver, isForMode) {
			return true
		}
	}
	return false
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
	if w.modesClash && w.placement.mode == "" {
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
