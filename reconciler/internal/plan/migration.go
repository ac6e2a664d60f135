package plan

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Rewrite is the patch that changes nothing in an object, and has the API server store it in the current version.
var Rewrite = client.RawPatch(types.MergePatchType, []byte("{}"))

// MigrationTarget returns the version that all of a CRD's objects have to be stored in before its next definition
// can be applied, or nothing if they can stay as they are. It is one that both definitions have, if there is one.
func MigrationTarget(live, desired *apiextensionsv1.CustomResourceDefinition) string {
	// What is stored in an older version can be read properly only for as long as the webhook is there.
	losesWebhook := live.Annotations[kube.InjectCAAnnotation] != "" &&
		convertsByWebhook(live) && !convertsByWebhook(desired)
	if next := storageVersion(desired); losesWebhook && versionOf(live, next) != nil {
		if slices.Equal(live.Status.StoredVersions, []string{next}) {
			return ""
		}
		return next
	}

	if len(droppedStoredVersions(live, desired)) == 0 {
		return ""
	}
	candidates := []string{storageVersion(live), storageVersion(desired)}
	for _, version := range desired.Spec.Versions {
		candidates = append(candidates, version.Name)
	}
	for _, name := range candidates {
		if versionOf(live, name) != nil && versionOf(desired, name) != nil {
			return name
		}
	}
	return storageVersion(desired)
}

// planMigration returns the step that a CRD's objects need first, or nil, and what makes that unsafe.
func (c comparison) planMigration(ctx context.Context, live, desired *crd) (*Step, []string, error) {
	target := MigrationTarget(live, desired)
	if target == "" {
		return nil, nil, nil
	}
	sources := slices.DeleteFunc(slices.Clone(live.Status.StoredVersions), func(v string) bool { return v == target })
	if servedVersion(live) == "" {
		blocker := fmt.Sprintf("CRD %s serves no version, so its objects cannot be moved to %s; have it serve %s",
			live.Name, target, storageVersion(live))
		return nil, []string{blocker}, nil
	}

	count, sample, err := c.countResources(ctx, live)
	if err != nil {
		return nil, nil, err
	}
	step := &Step{
		Action: Migrate,
		Ref:    kube.NewRef(apiextensionsv1.SchemeGroupVersion.WithKind(kube.CRD), "", live.Name),
	}
	move := fmt.Sprintf("from %s to %s", strings.Join(sources, " and "), target)
	if count == 0 {
		step.Details = []string{"has no objects to move " + move}
		return step, nil, nil
	}
	step.Cautions = []string{fmt.Sprintf("moves its stored objects (%d) %s", count, move)}

	if versionOf(live, target) == nil {
		return step, []string{NoCommonVersion(live, target)}, nil
	}
	// One object shows whether the account and the operator's webhooks allow it.
	err = c.actor.Patch(ctx, sample.Object(), Rewrite, client.DryRunAll)
	if IsRefusal(err) {
		return step, []string{fmt.Sprintf("the objects of CRD %s cannot be moved %s: %s",
			live.Name, move, c.wordRefusal(err))}, nil
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, nil, err
	}
	blockers, err := c.findLossyResources(ctx, live, sources, target)
	return step, blockers, err
}

// wordRefusal keeps the API server's words from a tenant, since they name an object that may be another's.
func (c comparison) wordRefusal(err error) string {
	if account := c.Next.Settings.ServiceAccount; account != "" {
		return fmt.Sprintf("the account %s has to be able to patch them in every namespace", account)
	}
	return err.Error()
}

// NoCommonVersion words why the objects of a CRD stop a definition that shares no version with it.
func NoCommonVersion(live *apiextensionsv1.CustomResourceDefinition, target string) string {
	return fmt.Sprintf("CRD %s has objects stored as %s, and its next definition has none of its versions; "+
		"save the objects, delete them, and create them again as %s after the upgrade",
		live.Name, strings.Join(live.Status.StoredVersions, " and "), target)
}

// countResources also returns one of the objects, if there are any.
func (p Planner) countResources(ctx context.Context, live *crd) (count int, sample kube.Ref, err error) {
	err = p.eachResource(ctx, live, servedVersion(live), func(o *unstructured.Unstructured) error {
		count++
		sample = kube.RefOf(o)
		return nil
	})
	return count, sample, err
}

// findLossyResources names objects that have fields which the target version lacks. With no webhook to convert them,
// the API server would drop those.
func (c comparison) findLossyResources(
	ctx context.Context, live *crd, sources []string, target string,
) ([]string, error) {
	if convertsByWebhook(live) || live.Spec.PreserveUnknownFields {
		return nil, nil
	}
	_, structure, err := schemaOf(versionOf(live, target))
	if err != nil {
		return nil, fmt.Errorf("CRD %s: %w", live.Name, err)
	}
	test := obstacleTest{
		fault: func(o *unstructured.Unstructured) string {
			options := schema.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}
			return strings.Join(pruning.PruneWithOptions(o.Object, structure, true, options), ", ")
		},
		problem: fmt.Sprintf("has fields that the version %s of %s would drop", target, live.Name),
		remedy:  "remove those fields, or delete it",
	}

	var blockers []string
	for _, source := range sources {
		// What only an unserved version has is out of everybody's reach already.
		if version := versionOf(live, source); version == nil || !version.Served {
			continue
		}
		found, err := c.findObstacles(ctx, live, source, test)
		if err != nil {
			return nil, err
		}
		blockers = append(blockers, found...)
	}
	return blockers, nil
}

// MayMigrate reports whether going from one definition of a CRD to the next can call for a migration.
func MayMigrate(before, after *unstructured.Unstructured) bool {
	old := kube.As[crd](before)
	next := kube.As[crd](after)
	isDropped := func(version crdVersion) bool { return versionOf(next, version.Name) == nil }
	return slices.ContainsFunc(old.Spec.Versions, isDropped) || convertsByWebhook(old) && !convertsByWebhook(next)
}
