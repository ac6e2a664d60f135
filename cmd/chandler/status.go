package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [SUBSCRIPTION | pod/NAME]",
		Short: "Name the first thing that blocks each Subscription, or a pod, and its fix",
		Args:  cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	format := addOutputFlag(command, "text", "json")
	s.addAllNamespacesFlag()
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if any install is not ready")

	s.onConnect(func(name string) error {
		if pod, ok := podName(name); ok {
			return s.explainPod(pod, format.name, *exitCode)
		}
		statuses, err := s.Status(s.Context(), s.namespace, name)
		if err != nil {
			return err
		}
		if format.name == "json" {
			if err := printJSON(s.OutOrStdout(), statuses); err != nil {
				return err
			}
		} else {
			s.printStatuses(statuses, name != "")
		}
		if format.name == "text" && name == "" {
			s.printOrphans()
			s.printOtherPendingPods(statuses)
		}

		if *exitCode && slices.ContainsFunc(statuses, func(status reconciler.Status) bool { return !status.Ready }) {
			return errReported
		}
		return nil
	})
	return command
}

func (s *session) printStatuses(statuses []reconciler.Status, allStages bool) {
	w := s.OutOrStdout()
	for _, status := range statuses {
		printStatus(w, status, allStages)
	}
	if len(statuses) == 0 {
		fmt.Fprintln(w, noSubscriptionsIn(s.namespace))
	}
	if !s.IsTenant() {
		fmt.Fprintln(w, "service CA:", s.serviceCAState())
	}
}

// printOrphans names what runs with no Subscription. That is an extra, so a failure does not fail the command.
func (s *session) printOrphans() {
	if s.IsTenant() {
		return
	}
	orphans, err := s.Orphans(s.Context(), s.namespace)
	if err != nil {
		s.PrintErrln(errorText(err))
	}
	for _, r := range orphans {
		const format = "%s/%s: left running with no Subscription, at %s; " +
			"subscribe again, or run chandler uninstall %[2]s -n %[1]s"
		printLines(s.OutOrStdout(), "", fmt.Sprintf(format, r.Namespace, r.Package, r.Version))
	}
}

// printStatus shows only the stages that are blocked, unless allStages is set.
func printStatus(w io.Writer, status reconciler.Status, allStages bool) {
	state := "not ready"
	if status.Ready {
		state = "ready"
	}
	installed := cmp.Or(status.Installed, "nothing installed")
	name := status.Namespace + "/" + status.Name
	if status.Extension {
		name = fmt.Sprintf("clusterextension/%s, in %s", status.Name, status.Namespace)
	}
	printLines(w, "", fmt.Sprintf("%s: %s, %s", name, state, installed))

	for _, stage := range status.Stages {
		if allStages || stage.Blocker != "" {
			printIndented(w, "  ", fmt.Sprintf("%-11s %s", stage.Name, cmp.Or(stage.Blocker, "ok")))
		}
	}
	printIndented(w, "  note: ", status.Notes...)
	printPendingPods(w, "  ", status.PendingPods)
	if status.ChartNotes != "" {
		printIndented(w, "  | ", status.ChartNotes)
	}
}

func noSubscriptionsIn(namespace string) string {
	if namespace == "" {
		return "no Subscriptions in the cluster"
	}
	return "no Subscriptions in " + namespace + "; for every namespace, pass -A"
}

func (s *session) serviceCAState() string {
	expiry, err := s.ServiceCAExpiry(s.Context())
	switch {
	case err != nil:
		return err.Error()
	case expiry.IsZero():
		return "not needed yet"
	case expiry.Before(time.Now()):
		return "expired; the controller renews it when it runs"
	default:
		return "ok, valid until " + expiry.Format(time.DateOnly)
	}
}

func historyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "history [SUBSCRIPTION]",
		Short: "Show what was installed, when and why",
		Args:  cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	format := addOutputFlag(command, "text", "json")

	s.onConnect(func(name string) error {
		history, err := s.History(s.Context(), s.namespace, name)
		if err != nil {
			return err
		}
		if format.name == "json" {
			return printJSON(s.OutOrStdout(), history)
		}

		var rows table
		rows.add("REVISION", "TIME", "VERSION", "CHANGES", "REASON")
		for _, r := range history {
			rows.add(fmt.Sprint(r.Number), r.Time.Local().Format(time.DateTime), r.Version, r.Summary, r.Reason)
		}
		rows.print(s.OutOrStdout(), "")
		for _, r := range history {
			if r.FailedHook != "" {
				printLines(s.OutOrStdout(), "", fmt.Sprintf("revision %d: %s", r.Number, r.FailedHook))
			}
		}
		return nil
	})
	return command
}
