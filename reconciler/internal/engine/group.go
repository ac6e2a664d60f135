package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	olmv1 "github.com/operator-framework/api/pkg/operators/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const localCatalogsAnnotation = "olm.operatorframework.io/exclude-global-namespace-resolution"

// A group is what a namespace's OperatorGroup says.
type group struct {
	Name, ServiceAccount string
	// Targets is empty for all namespaces.
	Targets           []string
	LocalCatalogsOnly bool
	// Fault says why nothing can change in the namespace, if that is so.
	Fault string
}

func (e *Engine) readGroups(ctx context.Context, overlay []olmv1.OperatorGroup) (map[string]group, error) {
	var list olmv1.OperatorGroupList
	if err := List(ctx, e.Cache, &list); err != nil {
		return nil, err
	}
	all := Overlay(list.Items, overlay)
	groups := map[string]group{}
	for _, og := range all {
		g := group{Name: og.Name, ServiceAccount: og.Spec.ServiceAccountName, LocalCatalogsOnly: og.Annotations[localCatalogsAnnotation] == "true"}
		if err := e.findTargets(ctx, og, &g); err != nil {
			return nil, err
		}
		if other, taken := groups[og.Namespace]; taken {
			g.Fault = fmt.Sprintf("namespace %s has the OperatorGroups %s and %s, and one of them has to be deleted", og.Namespace, other.Name, og.Name)
		}
		groups[og.Namespace] = g
	}
	return groups, nil
}

// Targets returns an OperatorGroup's namespaces as its status has them, with "" for all.
func (e *Engine) Targets(ctx context.Context, og olmv1.OperatorGroup) ([]string, error) {
	var g group
	err := e.findTargets(ctx, og, &g)
	if g.Targets == nil && g.Fault == "" {
		return []string{metav1.NamespaceAll}, err
	}
	return g.Targets, err
}

func (e *Engine) findTargets(ctx context.Context, og olmv1.OperatorGroup, g *group) error {
	if targets := og.Spec.TargetNamespaces; len(targets) > 0 {
		if !slices.Contains(targets, metav1.NamespaceAll) {
			g.Targets = slices.Compact(slices.Sorted(slices.Values(targets)))
		}
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(og.Spec.Selector)
	if err != nil {
		g.Fault = fmt.Sprintf("the selector of OperatorGroup %s is invalid (%v)", og.Name, err)
	}
	if err != nil || og.Spec.Selector == nil || selector.Empty() {
		return nil
	}
	namespaces := kube.MetadataList(corev1.SchemeGroupVersion.WithKind("Namespace"))
	err = e.Cache.List(ctx, namespaces, client.MatchingLabelsSelector{Selector: selector})
	for _, namespace := range namespaces.Items {
		if namespace.DeletionTimestamp == nil {
			g.Targets = append(g.Targets, namespace.Name)
		}
	}
	if slices.Sort(g.Targets); len(g.Targets) == 0 {
		g.Fault = fmt.Sprintf("OperatorGroup %s selects no namespace", og.Name)
	}
	return err
}

func (g group) namespace(name string) resolver.Namespace {
	return resolver.Namespace{Name: name, InstallModes: InstallModes(name, g.Targets), LocalCatalogsOnly: g.LocalCatalogsOnly}
}

// InstallModes returns what a bundle in a namespace must support to watch these targets.
func InstallModes(namespace string, targets []string) []catalog.InstallMode {
	switch own := slices.Contains(targets, namespace); {
	case len(targets) == 0:
		return []catalog.InstallMode{catalog.AllNamespaces}
	case len(targets) == 1 && own:
		return []catalog.InstallMode{catalog.OwnNamespace}
	case len(targets) == 1:
		return []catalog.InstallMode{catalog.SingleNamespace}
	case own:
		return []catalog.InstallMode{catalog.MultiNamespace, catalog.OwnNamespace}
	default:
		return []catalog.InstallMode{catalog.MultiNamespace}
	}
}

// Overlay returns objects as they would be once some were applied, in order of namespace and name.
func Overlay[T any, P interface {
	*T
	client.Object
}](live, proposed []T) []T {
	key := func(o T) string { return client.ObjectKeyFromObject(P(&o)).String() }
	all := slices.Concat(proposed, live)
	slices.SortStableFunc(all, func(a, b T) int { return strings.Compare(key(a), key(b)) })
	return slices.CompactFunc(all, func(a, b T) bool { return key(a) == key(b) })
}
