package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "plan -f FILE [--catalog NAME=SOURCE]...",
		Short: "Show what applying some Subscriptions would change",
		Long: `Show what applying some Subscriptions would change. It changes nothing, and with
--catalog it works before Chandler is installed.`,
		Args: cobra.NoArgs,
	}
	s := newSession(command)
	s.addCatalogFlags()
	s.limitMirrorHelp()
	s.addDiffFlag()
	files := addFileFlag(command)
	format := addOutputFlag(command, "text", "json")
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if anything would change")

	s.onConnect(func(string) error {
		_, preview, err := s.planFiles(*files)
		if err != nil {
			return err
		}
		if format.name == "json" {
			if err := printJSON(s.OutOrStdout(), preview); err != nil {
				return err
			}
		} else {
			printPreview(s.OutOrStdout(), preview, s.diffs)
		}

		if preview.Blocked() {
			return errReported
		}
		if *exitCode && slices.ContainsFunc(preview.Plans, reconciler.Plan.Changes) {
			return errReported
		}
		return nil
	})
	return command
}

func (s *session) planFiles(files []string) (*reconciler.Declared, reconciler.Preview, error) {
	declared, err := readDeclared(s.Command, files, s.namespace)
	if err != nil {
		return nil, reconciler.Preview{}, err
	}
	preview, err := s.Plan(s.Context(), declared)
	return declared, preview, err
}

func (s *session) confirmAndApply(w io.Writer, declared *reconciler.Declared, preview reconciler.Preview) error {
	return s.confirmAndRun(w, preview, func(ctx context.Context, progress progressFunc) error {
		return s.Apply(ctx, declared, preview, progress)
	})
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "apply -f FILE",
		Short: "Show the plan, ask, apply, and wait until it is ready",
		Args:  cobra.NoArgs,
	}
	s := newSession(command)
	s.addCatalogFlags()
	s.limitMirrorHelp()
	s.addDiffFlag()
	s.addConfirmationFlags()
	files := addFileFlag(command)

	s.onConnect(func(string) error {
		declared, preview, err := s.planFiles(*files)
		if err != nil {
			return err
		}
		return s.confirmAndApply(s.OutOrStdout(), declared, preview)
	})
	return command
}

func approveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "approve [SUBSCRIPTION]",
		Short: "Show a waiting plan, and approve exactly that one",
		Args:  cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	s.addConfirmationFlags()

	s.onConnect(func(name string) error {
		waiting, err := s.Waiting(s.Context(), s.namespace, name)
		if err != nil {
			return err
		}
		approve := func(ctx context.Context, _ progressFunc) error {
			if err := waiting.Approve(ctx); err != nil {
				return err
			}
			s.PrintErrln("approved; chandler status shows how far it is")
			return nil
		}
		return s.confirmAndRun(s.OutOrStdout(), reconciler.Preview{Plans: waiting.Plans}, approve)
	})
	return command
}

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "import PACKAGE [--catalog NAME=SOURCE]",
		Short: "Take over a package that was installed by other means",
		Long: `Work out which version of a package is running, show how it differs from the
catalog's, adopt it, and print the Subscription to keep in Git.`,
		Args: cobra.ExactArgs(1),
	}
	s := newSession(command)
	s.addCatalogFlags()
	s.limitMirrorHelp()
	s.addDiffFlag()
	s.addConfirmationFlags()

	s.onConnect(func(packageName string) error {
		var catalogName string
		if len(s.catalogs.named) == 1 {
			catalogName, _, _ = strings.Cut(s.catalogs.named[0], "=")
		}
		declared, preview, err := s.PlanImport(s.Context(), s.namespace, packageName, catalogName)
		if err != nil {
			return err
		}

		// An import always shows how existing objects differ. --diff adds the new ones.
		if !s.diffs {
			dropDiffsOfNewObjects(preview)
		}
		s.diffs = true

		// Standard output is kept for the YAML.
		if err := s.confirmAndApply(s.ErrOrStderr(), declared, preview); err != nil {
			return err
		}
		return printRequests(s.OutOrStdout(), declared.Subscriptions, declared.ClusterExtensions)
	})
	return command
}

func dropDiffsOfNewObjects(preview reconciler.Preview) {
	for _, p := range preview.Plans {
		for i, step := range p.Steps {
			if step.Action == "create" {
				p.Steps[i].Diff = ""
			}
		}
	}
}

func rollbackCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rollback [SUBSCRIPTION]",
		Short: "Return to an earlier revision, and hold it there",
		Args:  cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	s.addDiffFlag()
	s.addConfirmationFlags()
	to := command.Flags().Int64("to", 0, "return to this `revision`, and not to the last one that differs")

	s.onConnect(func(name string) error {
		proposal, err := s.PlanRollback(s.Context(), s.namespace, name, *to)
		if err != nil {
			return err
		}
		if err := s.confirmAndRun(s.OutOrStdout(), proposal.Preview, proposal.Run); err != nil {
			return err
		}
		fmt.Fprintln(s.OutOrStdout(), "It stays there until its spec changes. To say the same in Git:")
		if spec := proposal.ExtensionForGit; spec != nil {
			return printYAML(s.OutOrStdout(), map[string]*apiv1.ClusterExtensionSpec{"spec": spec})
		}
		return printYAML(s.OutOrStdout(), map[string]*v1alpha1.SubscriptionSpec{"spec": proposal.ForGit})
	})
	return command
}

func uninstallCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "uninstall [SUBSCRIPTION]",
		Short: "Remove a Subscription, and what it installed",
		Args:  cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	s.addConfirmationFlags()
	var removal reconciler.Removal
	flags := command.Flags()
	flags.BoolVar(&removal.Resources, "delete-resources", false, "also delete its custom resources, in every namespace")
	flags.BoolVar(&removal.NoHooks, "no-hooks", false, "run no hook of a chart, and leave nodes as they were set up")
	flags.BoolVar(&removal.CRDs, "delete-crds", false, "also delete its CRDs")
	flags.BoolVar(&removal.Dependencies, "delete-dependencies", false,
		"also uninstall dependencies that nothing else needs")

	s.onConnect(func(name string) error {
		proposal, err := s.PlanUninstall(s.Context(), s.namespace, name, removal)
		if err != nil {
			return err
		}
		return s.confirmAndRun(s.OutOrStdout(), proposal.Preview, proposal.Run)
	})
	return command
}
