package main

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{Use: "status [SUBSCRIPTION]", Short: "Name the first thing that blocks each Subscription, and its fix", Args: cobra.MaximumNArgs(1)}
	format := addOutputFlag(command, "text", "json")
	everywhere := command.Flags().BoolP("all-namespaces", "A", false, "look in every namespace")
	return newSession(command, func(s *session, name string) error {
		if *everywhere {
			s.namespace = ""
		}
		statuses, err := s.Status(s.Context(), s.namespace, name)
		w := s.OutOrStdout()
		if err != nil || format.name == "json" {
			if err == nil {
				err = printJSON(w, statuses)
			}
			return err
		}
		for _, status := range statuses {
			state := map[bool]string{true: "ready", false: "not ready"}[status.Ready]
			printIndented(w, "", fmt.Sprintf("%s/%s: %s, %s", status.Namespace, status.Name, state, cmp.Or(status.Installed, "nothing installed")))
			for _, stage := range status.Stages {
				if name != "" || stage.Blocker != "" {
					printIndented(w, "  ", fmt.Sprintf("%-11s %s", stage.Name, cmp.Or(stage.Blocker, "ok")))
				}
			}
			printIndented(w, "  note: ", status.Notes...)
		}
		if len(statuses) == 0 && s.namespace == "" {
			fmt.Fprintln(w, "no Subscriptions in the cluster")
		} else if len(statuses) == 0 {
			fmt.Fprintf(w, "no Subscriptions in %s; for every namespace, pass -A\n", s.namespace)
		}
		switch expiry, err := s.ServiceCAExpiry(s.Context()); {
		case err != nil:
			fmt.Fprintln(w, "service CA:", err)
		case expiry.IsZero():
			fmt.Fprintln(w, "service CA: not needed yet")
		case expiry.Before(time.Now()):
			fmt.Fprintln(w, "service CA: expired; the controller renews it when it runs")
		default:
			fmt.Fprintln(w, "service CA: ok, valid until", expiry.Format(time.DateOnly))
		}
		return nil
	}).Command
}

func historyCommand() *cobra.Command {
	command := &cobra.Command{Use: "history [SUBSCRIPTION]", Short: "Show what was installed, when and why", Args: cobra.MaximumNArgs(1)}
	format := addOutputFlag(command, "text", "json")
	return newSession(command, func(s *session, name string) error {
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
		return nil
	}).Command
}

func stateCommand() *cobra.Command {
	command := &cobra.Command{Use: "state", Short: "Export what Chandler knows of a cluster"}
	export := &cobra.Command{Use: "export", Short: "Print catalogs, Subscriptions and revisions as JSON, without Secret data", Args: cobra.NoArgs}
	command.AddCommand(newSession(export, func(s *session, _ string) error {
		state, err := s.State(s.Context())
		if err != nil {
			return err
		}
		return printJSON(s.OutOrStdout(), state)
	}).Command)
	return command
}
