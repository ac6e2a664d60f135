package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// A verdict is what comparing one object has found.
type verdict struct {
	step     Step
	blockers []string
	// forbidden is set if the blocker is a lack of rights.
	forbidden bool
	// migration has to come before the step. Only a CRD can have one.
	migration *Step
	// liveUID is empty if the object does not exist.
	liveUID types.UID
}

// compare finds what applying one object would do, from a dry run on the API server.
func (c comparison) compare(ctx context.Context, desired *unstructured.Unstructured) (verdict, error) {
	ref := kube.RefOf(desired)
	v := verdict{step: Step{Action: Create, Ref: ref}}
	outcome := c.dryRun(ctx, desired)

	// A dry run that creates gives no resource version, which saves asking whether the object exists.
	var live *unstructured.Unstructured
	if outcome.err != nil || outcome.result.GetResourceVersion() != "" {
		var err error
		live, err = kube.Get(ctx, c.Cluster, ref)
		if err != nil {
			return v.blockedBy(err, "%s: %v", ref, err)
		}
	}

	action, obstacle := c.claim(ref, live)
	v.step.Action = action
	if live != nil {
		v.liveUID = live.GetUID()
	}
	if obstacle != "" {
		v.blockers = []string{obstacle}
		return v, nil
	}
	if live != nil {
		return c.compareWithLive(ctx, v, live, desired, outcome)
	}

	if c.lacksTarget(ref, outcome.err) {
		const format = "the operator is to watch namespace %s, which does not exist; create it"
		v.blockers = []string{fmt.Sprintf(format, ref.Namespace)}
		return v, nil
	}
	if outcome.err != nil && lacksPrerequisite(ref, outcome.err) {
		outcome = dryRun{result: desired}
	}
	if outcome.err != nil {
		return v.blockedBy(outcome.err, "%s is refused: %v", ref, outcome.err)
	}
	c.describe(&v.step, nil, outcome.result)
	return v, nil
}

// compareWithLive goes on with an object that exists, and that the owner may write. plain is from applying it as it is.
func (c comparison) compareWithLive(
	ctx context.Context, v verdict, live, desired *unstructured.Unstructured, plain dryRun,
) (verdict, error) {
	ref := v.step.Ref
	// Sharing an object keeps it in place, so that takes the right to write it. Every CRD stays anyway.
	mayShare := ref.Kind == kube.CRD || !apierrors.IsForbidden(plain.err)
	if why := c.LeavesAlone(c.Next, live); why != "" && mayShare {
		v.step = Step{Action: Unchanged, Ref: ref, Details: []string{why}, Cautions: unservedVersions(live, desired)}
		return v, nil
	}
	var leftAlone []string
	if ignored, ok := c.Next.IgnoredIn(ref); ok {
		kept := KeepIgnored(ignored, desired, live)
		leftAlone = describeIgnored(ignored, desired, kept)
		desired = kept
		plain = c.dryRun(ctx, desired)
	}
	var schemaCautions []string
	if ref.Kind == kube.CRD && !apierrors.IsForbidden(plain.err) {
		before, after := kube.As[crd](live), kube.As[crd](desired)
		var err error
		v.migration, v.blockers, err = c.checkCRD(ctx, before, after)
		if err != nil {
			return v, err
		}
		found := preflight(before, after)
		schemaCautions = found.losses
		if c.StrictCRDs {
			v.blockers = append(v.blockers, found.blockers(ref.Name)...)
			schemaCautions = found.unclassified
		}
		if v.blockers != nil {
			return v, nil
		}
	}

	outcome := c.dryRunInSteps(ctx, v, live, desired, plain)
	if NeedsReplacing(ref, outcome.err) {
		c.describeReplacement(&v.step, live, desired)
		return v, nil
	}
	if outcome.err != nil {
		return v.blockedBy(outcome.err, "%s is refused: %v", ref, outcome.err)
	}
	c.describe(&v.step, live, outcome.result)
	v.step.Details = append(v.step.Details, leftAlone...)
	v.step.Cautions = append(v.step.Cautions, firstFew(schemaCautions)...)
	return v, nil
}

// blockedBy makes a blocker of the API server's refusal. Any other error may pass, and is returned.
func (v verdict) blockedBy(err error, format string, args ...any) (verdict, error) {
	if !IsRefusal(err) {
		return v, err
	}
	v.blockers = []string{fmt.Sprintf(format, args...)}
	v.forbidden = apierrors.IsForbidden(err) && isAboutRights(err)
	return v, nil
}

// isAboutRights tells RBAC's refusals from those of a quota or a policy, which have the same status.
func isAboutRights(err error) bool {
	return strings.Contains(err.Error(), " cannot ") || strings.Contains(err.Error(), "attempting to grant RBAC")
}

// IsRefusal reports whether an error is a judgement of the request, which sending it again will not change.
func IsRefusal(err error) bool {
	if err == nil {
		return false
	}
	// The last two come with no reason of their own: from server-side apply, and from the client.
	return apierrors.IsInvalid(err) ||
		apierrors.IsBadRequest(err) ||
		apierrors.IsForbidden(err) ||
		apierrors.IsRequestEntityTooLargeError(err) ||
		strings.Contains(err.Error(), "typed patch object") ||
		strings.Contains(err.Error(), "invalid resource name")
}

// lacksTarget reports whether a dry run failed for a watched namespace that nothing is going to make.
func (c comparison) lacksTarget(ref kube.Ref, err error) bool {
	status, isStatus := errors.AsType[*apierrors.StatusError](err)
	if !isStatus || !apierrors.IsNotFound(err) {
		return false
	}
	details := status.Status().Details
	if details == nil || details.Kind != "namespaces" {
		return false
	}
	isShipped := c.Next.Keeps(kube.Ref{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace})
	willExist := isShipped || ref.Namespace == c.Next.Owner.Namespace || slices.Contains(c.NewNamespaces, ref.Namespace)
	return !willExist && slices.Contains(c.Next.Settings.Targets, ref.Namespace)
}

// lacksPrerequisite reports whether a dry run failed only for a namespace, a kind or a role that is made first.
func lacksPrerequisite(ref kube.Ref, err error) bool {
	lacksRole := strings.HasSuffix(ref.Kind, "RoleBinding") && strings.HasSuffix(err.Error(), "not found")
	return kube.IsAbsent(err) || lacksRole
}
