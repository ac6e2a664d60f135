package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/chandler-dev/chandler/reconciler"
)

// podName reads an argument such as "pod/web", in any of kubectl's spellings.
func podName(argument string) (string, bool) {
	kind, name, found := strings.Cut(argument, "/")
	return name, found && slices.Contains([]string{"pod", "pods", "po"}, kind)
}

func (s *session) explainPod(name, format string, exitCode bool) error {
	if name == "" || s.allNamespaces {
		return errors.New("name one pod, as in: chandler status pod/web -n shop")
	}
	pods, err := s.PendingPods(s.Context(), s.namespace, name)
	if err != nil {
		return err
	}

	switch w := s.OutOrStdout(); {
	case format == "json":
		if err := printJSON(w, pods); err != nil {
			return err
		}
	case len(pods) == 0:
		printIndented(w, "", fmt.Sprintf("pod %s/%s is not pending", s.namespace, name))
	default:
		printPendingPods(w, "", pods)
	}
	if exitCode && len(pods) > 0 {
		return errReported
	}
	return nil
}

// printOtherPendingPods prints those that no status has, such as one that names a scheduler which nobody provides.
// They are an extra, so a failure to read them does not fail the command.
func (s *session) printOtherPendingPods(statuses []reconciler.Status) {
	pods, err := s.PendingPods(s.Context(), s.namespace, "")
	if err != nil && !apierrors.IsForbidden(err) {
		s.PrintErrln(errorText(err))
	}
	for _, status := range statuses {
		pods = slices.DeleteFunc(pods, func(pod reconciler.PendingPod) bool {
			return slices.Contains(status.PendingPods, pod)
		})
	}
	printPendingPods(s.OutOrStdout(), "", pods)
}

func printPendingPods(w io.Writer, indent string, pods []reconciler.PendingPod) {
	for _, pod := range pods {
		subject := fmt.Sprintf("pod %s/%s is", pod.Namespace, pod.Name)
		if pod.Alike > 0 {
			subject = fmt.Sprintf("pod %s/%s and %d like it are", pod.Namespace, pod.Name, pod.Alike)
		}
		printLines(w, indent, subject+" pending: "+pod.Message)
	}
}
