package olmv1

import (
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/client/resolver"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// This file sets the conditions that are OLM v1's own, with its reasons.

func describeInstalled(conditions kube.Conditions, status install.Status, installed *apiv1.InstallStatus) {
	switch reason, _ := progress(status); {
	case installed != nil:
		conditions.Set(apiv1.Installed, true, installSucceeded, installed.Bundle.Name+" is installed")
	case reason == apiv1.RollingOut || status.AwaitsApproval != nil:
		conditions.Set(apiv1.Installed, false, installAbsent, "no bundle is installed yet")
	default:
		conditions.Set(apiv1.Installed, false, installFailed, status.Message)
	}
}

func describeProgressing(conditions kube.Conditions, status install.Status) {
	reason, message := progress(status)
	goesOn := slices.Contains([]string{apiv1.Succeeded, apiv1.Retrying, apiv1.RollingOut}, reason)
	conditions.Set(apiv1.Progressing, goesOn, reason, message)
}

// progress returns the reason and the message of the condition Progressing.
func progress(status install.Status) (reason, message string) {
	decision := status.Decision
	failure := decision.Failure
	switch {
	case decision.Request.Fault != "":
		return apiv1.InvalidConfiguration, decision.Request.Fault
	case failure != nil && failure.Cause == resolver.Misconfigured:
		return apiv1.InvalidConfiguration, failure.Error()
	case status.AwaitsApproval != nil:
		return apiv1.Blocked, status.AwaitsApproval.Error()
	case failure != nil && decision.Catalog.Error != "":
		// An install that runs is ready whatever becomes of its catalogs, but it cannot be upgraded.
		return apiv1.Retrying, failure.Error()
	}

	switch status.Reason {
	case install.Installed:
		return apiv1.Succeeded, status.Message
	case install.RecordDamaged:
		return apiv1.Blocked, status.Message
	case install.Progressing, install.Failed, install.Waiting:
		return rollout(status), status.Message
	default:
		return apiv1.Retrying, status.Message
	}
}

// rollout returns the reason for an install that nothing has refused, and that is not ready.
func rollout(status install.Status) string {
	decision := status.Decision
	r := status.Revision
	hasDeadline := decision.Request.Deadline > 0
	switch {
	case r == nil && len(decision.Changes) == 0 && decision.Inherited == nil:
		return apiv1.Retrying
	case status.Reason == install.Failed && status.ApplyFault != "":
		// A hook has failed, and is not run again unasked.
		return apiv1.Blocked
	case status.Reason == install.Failed && hasDeadline:
		return apiv1.ProgressDeadlineExceeded
	case r == nil || !r.Applied || len(decision.Changes) > 0 || hasDeadline && status.Progress.Healthy != r.Number:
		return apiv1.RollingOut
	default:
		// Without a deadline, only Ready waits for pods.
		return apiv1.Succeeded
	}
}

// describeDeprecations takes nil for what no catalog can tell.
func describeDeprecations(conditions kube.Conditions, known *resolver.Deprecations, installed *apiv1.InstallStatus) {
	var deprecations resolver.Deprecations
	if known != nil {
		deprecations = *known
	}
	if installed == nil {
		deprecations.Bundle = ""
	}
	set := func(level, message string) {
		conditionType := level + v1alpha1.Deprecated
		switch {
		case level == "Bundle" && installed == nil:
			conditions.SetUnknown(conditionType, bundleAbsent, "no bundle is installed yet")
		case known == nil:
			conditions.SetUnknown(conditionType, deprecationUnknown, "no catalog tells of the package")
		case message == "":
			conditions.Set(conditionType, false, notDeprecated, "")
		default:
			conditions.Set(conditionType, true, deprecated, message)
		}
	}

	messages := []string{deprecations.Package, deprecations.Channel, deprecations.Bundle}
	for i, level := range []string{"Package", "Channel", "Bundle"} {
		set(level, messages[i])
	}
	set("", strings.Join(slices.DeleteFunc(messages, func(message string) bool { return message == "" }), "\n"))
}
