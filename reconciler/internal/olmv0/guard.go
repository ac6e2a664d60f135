package olmv0

import (
	"context"
	"fmt"
	"reflect"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// Deleting Chandler's own manifests would take every operator along: with their namespace, or with the CRD of the
// ClusterServiceVersions that own them. The guard is an admission policy that refuses those deletions while that is so.
// It is not among the manifests, so it outlasts an attempt to delete them.

// GuardName is that of the policy, and of its binding.
const GuardName = "chandler-guard"

const guardMessage = "operators that Chandler has installed would be deleted with it. " +
	"To remove Chandler and keep them, run chandler detach --all, and keep the namespaces that they run in. " +
	"To delete it all the same, first run kubectl delete validatingadmissionpolicy " + GuardName

// guardedCRDs are those whose objects say what is installed, and how.
var guardedCRDs = []string{
	"catalogsources.operators.coreos.com",
	"clusterserviceversions.operators.coreos.com",
	"installplans.operators.coreos.com",
	"operatorconditions.operators.coreos.com",
	"operatorgroups.operators.coreos.com",
	subscriptionCRD,
}

var extensionCRDs = []string{"clustercatalogs.olm.operatorframework.io", "clusterextensions.olm.operatorframework.io"}

const subscriptionCRD = "subscriptions.operators.coreos.com"

// A Guard keeps the policy in line with a store's revisions.
type Guard struct {
	Cluster client.Client
	Store   *revision.Store

	// written is nil until the first call has succeeded.
	written *guarded
}

// guarded is what must not be deleted.
type guarded struct {
	namespaces []string
	crds       bool
	// extensions is set if any install would go with its ClusterExtension.
	extensions bool
}

func guardedBy(installed map[install.Owner]*revision.Revision) guarded {
	var g guarded
	namespaces := sets.New[string]()
	for owner, r := range installed {
		if owner.Namespace == kube.Namespace || owner.Namespace == kube.OperatorsNamespace {
			namespaces.Insert(owner.Namespace)
		}
		if r.Detached == nil {
			g.crds = true
			g.extensions = g.extensions || r.Settings.DeletionPolicy == revision.Cascade
			namespaces.Insert(kube.Namespace)
		}
	}
	g.namespaces = sets.List(namespaces)
	return g
}

// Reconcile is [Guard.Sync] for a queue.
func (g *Guard) Reconcile(ctx context.Context, _ struct{}) (reconcile.Result, error) {
	return reconcile.Result{}, g.Sync(ctx)
}

// Sync writes the policy, or removes it if there is nothing to guard. With no change, it sends no request.
func (g *Guard) Sync(ctx context.Context) error {
	wanted := guardedBy(g.Store.Installed())
	if g.written != nil && reflect.DeepEqual(*g.written, wanted) {
		return nil
	}
	for _, typed := range guardObjects(wanted) {
		o, err := kube.Unstructured(typed)
		if err != nil {
			return err
		}
		if len(wanted.namespaces) == 0 {
			err = kube.Delete(ctx, g.Cluster, kube.RefOf(o))
		} else {
			_, err = kube.Apply(ctx, g.Cluster, o, "chandler")
		}
		// Kubernetes has such policies from 1.30 on.
		if err != nil && !kube.IsAbsent(err) {
			return fmt.Errorf("cannot write %s: %w", kube.RefOf(o), err)
		}
	}
	g.written = &wanted
	return nil
}

func guardObjects(g guarded) []runtime.Object {
	rules := []admissionv1.NamedRuleWithOperations{deletionOf("", "namespaces", g.namespaces)}
	if g.crds {
		rules = append(rules, deletionOf(crdKind.Group, "customresourcedefinitions", guardedCRDs))
	}
	if g.extensions {
		rules = append(rules, deletionOf(crdKind.Group, "customresourcedefinitions", extensionCRDs))
	}
	meta := metav1.ObjectMeta{Name: GuardName}
	policy := &admissionv1.ValidatingAdmissionPolicy{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: rules},
			Validations: []admissionv1.Validation{
				{Expression: "false", Message: guardMessage, Reason: new(metav1.StatusReasonForbidden)},
			},
		},
	}
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{
		ObjectMeta: meta,
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName:        GuardName,
			ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		},
	}
	return []runtime.Object{policy, binding}
}

func deletionOf(group, resource string, names []string) admissionv1.NamedRuleWithOperations {
	rule := admissionv1.NamedRuleWithOperations{ResourceNames: names}
	rule.Operations = []admissionv1.OperationType{admissionv1.Delete}
	rule.APIGroups = []string{group}
	rule.APIVersions = []string{"*"}
	rule.Resources = []string{resource}
	return rule
}

// TryRemoval returns the API server's answer to deleting the CRD of Subscriptions, in a dry run.
func TryRemoval(ctx context.Context, c client.Client) error {
	return client.IgnoreNotFound(c.Delete(ctx, kube.NewRef(crdKind, "", subscriptionCRD).Object(), client.DryRunAll))
}

// IsGuarded reports whether an error is the guard's refusal.
func IsGuarded(err error) bool { return err != nil && strings.Contains(err.Error(), GuardName) }
