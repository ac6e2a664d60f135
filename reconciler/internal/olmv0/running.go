package olmv0

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// CheckCluster fails if a cluster lacks the CRDs, or OLM itself is running in it.
func CheckCluster(ctx context.Context, cluster *kube.Connection) error {
	served, _, err := cluster.Scope(v1alpha1.GroupVersion.WithKind(olm.SubscriptionKind))
	if err != nil {
		return err
	}
	if !served {
		return errors.New("the cluster lacks Chandler's CRDs; " +
			"run: chandler manifests --crds-only | kubectl apply --server-side -f -")
	}

	return CheckStopped(ctx, cluster, "app", "catalog-operator", "olm-operator")
}

// CheckStopped fails if one of OLM's programs runs. Each Deployment has the name of its own as the value of a label.
func CheckStopped(ctx context.Context, c client.Client, label string, programs ...string) error {
	for _, program := range programs {
		var deployments appsv1.DeploymentList
		if err := c.List(ctx, &deployments, client.MatchingLabels{label: program}); err != nil {
			return err
		}
		for i := range deployments.Items {
			if err := checkNotOLM(ctx, c, &deployments.Items[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkNotOLM fails if a Deployment with one of OLM's labels runs, and an administrator is behind it.
// The label alone proves nothing, since the user of any namespace can set it.
func checkNotOLM(ctx context.Context, c client.Client, d *appsv1.Deployment) error {
	if *d.Spec.Replicas == 0 && d.Status.Replicas == 0 {
		return nil
	}
	if d.Namespace != kube.Namespace {
		privileged, err := mayGrantRoles(ctx, c, d)
		if err != nil {
			return fmt.Errorf("cannot tell whether Deployment %s is OLM: %w", NameOf(d), err)
		}
		if !privileged {
			return nil
		}
	}
	return fmt.Errorf("OLM is running, as Deployment %s, and the two would undo each other's work; "+
		"scale it to zero, or run with --service-ca-only", NameOf(d))
}

// mayGrantRoles reports whether a Deployment's account may make ClusterRoleBindings, as OLM's has to.
func mayGrantRoles(ctx context.Context, c client.Client, d *appsv1.Deployment) (bool, error) {
	account := cmp.Or(d.Spec.Template.Spec.ServiceAccountName, "default")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User:   "system:serviceaccount:" + d.Namespace + ":" + account,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + d.Namespace, "system:authenticated"},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb:     "create",
			Group:    rbacv1.GroupName,
			Resource: "clusterrolebindings",
		},
	}}
	if err := c.Create(ctx, review); err != nil {
		return false, err
	}
	return review.Status.Allowed, nil
}
