package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

func clusterCommands() []*cobra.Command {
	return []*cobra.Command{
		planCommand(), applyCommand(), approveCommand(), importCommand(), statusCommand(), historyCommand(), rollbackCommand(), uninstallCommand(), stateCommand(),
	}
}

// A session is a command's connection to a cluster.
type session struct {
	*cobra.Command
	*kubeFlags
	*reconciler.Cluster
	catalogs   *catalogFlags
	diffs, yes bool
	timeout    time.Duration
}

// newSession makes a command that runs work once it has connected.
func newSession(command *cobra.Command, work func(s *session, name string) error) *session {
	s := &session{Command: command, kubeFlags: addKubeFlags(command)}
	command.Flags().StringVarP(&s.namespace, "namespace", "n", "", "use this namespace")
	command.RunE = func(_ *cobra.Command, args []string) error {
		if err := s.connect(); err != nil {
			return err
		}
		return work(s, strings.Join(args, ""))
	}
	return s
}

func (s *session) withCatalogs() *session { s.catalogs = addCatalogFlags(s.Command); return s }

func (s *session) withDiffs() *session {
	s.Flags().BoolVar(&s.diffs, "diff", false, "show how each field changes")
	return s
}

func (s *session) withConfirmation() *session {
	s.Flags().BoolVarP(&s.yes, "yes", "y", false, "do not ask")
	s.Flags().DurationVar(&s.timeout, "timeout", 10*time.Minute, "stop waiting after this long")
	return s
}

func (s *session) connect() error {
	log.SetLogger(logr.Discard())
	config, namespace, err := s.load()
	options := reconciler.ClusterOptions{Diffs: s.diffs}
	if s.namespace = namespace; err == nil && s.catalogs != nil {
		access, errAccess := s.catalogs.read()
		options.Registry, options.Open = reconciler.Registry(access), func(_ context.Context, spec v1alpha1.CatalogSourceSpec) (*client.Client, error) {
			if spec.Address != "" {
				return s.catalogs.dial(s.Command, "grpc://"+spec.Address)
			}
			return s.catalogs.dial(s.Command, "docker://"+spec.Image)
		}
		options.Catalogs, err = s.catalogs.dialAll(s.Command)
		err = errors.Join(errAccess, err)
	}
	if err == nil {
		s.Cluster, err = reconciler.Connect(s.Context(), config, options)
	}
	return err
}

// carryOut shows a preview on w, asks, and then does the work.
func (s *session) carryOut(w io.Writer, preview reconciler.Preview, work func(context.Context, func(subscription, message string)) error) error {
	if printPreview(w, preview, s.diffs); preview.Blocked() {
		return errors.New("nothing was changed")
	}
	if !s.yes {
		s.PrintErr("Go ahead? [y/N] ")
		answer, _ := bufio.NewReader(s.InOrStdin()).ReadString('\n')
		if !slices.Contains([]string{"y", "yes"}, strings.ToLower(strings.TrimSpace(answer))) {
			return errors.New("nothing was changed; to go ahead without being asked, pass --yes")
		}
	}
	ctx, cancel := context.WithTimeout(s.Context(), s.timeout)
	defer cancel()
	return work(ctx, func(subscription, message string) { s.PrintErrln(printable(subscription + ": " + message)) })
}

// printPreview leads each plan with what an approver must weigh, and ends with the totals.
func printPreview(w io.Writer, preview reconciler.Preview, diffs bool) {
	var all []reconciler.Step
	for _, p := range preview.Plans {
		title := p.Title()
		if p.Dependency {
			title += ", as a dependency"
		}
		printIndented(w, "", title+": "+p.Reason)
		var rows table
		for _, step := range p.Steps {
			for _, caution := range step.Cautions {
				printIndented(w, "  ", fmt.Sprintf("! %s: %s", step.Ref, caution))
			}
			if step.Action != "unchanged" || step.Details != nil {
				rows.add(string(step.Action), step.Kind, step.Path(), strings.Join(step.Details, "; "))
			}
		}
		rows.print(w, "  ")
		printIndented(w, "  note: ", p.Notes...)
		printIndented(w, "  blocked: ", p.Blockers...)
		for _, step := range p.Steps {
			if diffs && step.Diff != "" {
				printIndented(w, "  ", "--- "+step.String(), step.Diff)
			}
		}
		all = append(all, p.Steps...)
	}
	for _, failure := range preview.Failures {
		printIndented(w, "", failure.Error())
	}
	if all != nil || !preview.Blocked() {
		fmt.Fprintln(w, reconciler.Totals(all))
	}
}

func planCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "plan -f FILE [--catalog NAME=SOURCE]...", Short: "Show what applying some Subscriptions would change", Args: cobra.NoArgs,
		Long: "Show what applying some Subscriptions would change. It writes nothing, and with\n--catalog it works before Chandler is installed.",
	}
	files, format := addFileFlag(command), addOutputFlag(command, "text", "json")
	exitCode := command.Flags().Bool("exit-code", false, "exit with 1 if anything would change")
	return newSession(command, func(s *session, _ string) error {
		_, preview, err := s.preview(*files)
		if err != nil {
			return err
		}
		if format.name == "json" {
			err = printJSON(s.OutOrStdout(), preview)
		} else {
			printPreview(s.OutOrStdout(), preview, s.diffs)
		}
		if err == nil && (preview.Blocked() || *exitCode && slices.ContainsFunc(preview.Plans, reconciler.Plan.Changes)) {
			return errReported
		}
		return err
	}).withCatalogs().withDiffs().Command
}

func (s *session) preview(files []string) (*reconciler.Declared, reconciler.Preview, error) {
	declared, err := readDeclared(s.Command, files, s.namespace)
	if err != nil {
		return nil, reconciler.Preview{}, err
	}
	preview, err := s.Plan(s.Context(), declared)
	return declared, preview, err
}

func (s *session) apply(w io.Writer, declared *reconciler.Declared, preview reconciler.Preview) error {
	return s.carryOut(w, preview, func(ctx context.Context, progress func(string, string)) error {
		return s.Apply(ctx, declared, preview, progress)
	})
}

func applyCommand() *cobra.Command {
	command := &cobra.Command{Use: "apply -f FILE", Short: "Show the plan, ask, apply, and wait until it is ready", Args: cobra.NoArgs}
	files := addFileFlag(command)
	return newSession(command, func(s *session, _ string) error {
		declared, preview, err := s.preview(*files)
		if err != nil {
			return err
		}
		return s.apply(s.OutOrStdout(), declared, preview)
	}).withCatalogs().withDiffs().withConfirmation().Command
}

func approveCommand() *cobra.Command {
	command := &cobra.Command{Use: "approve [SUBSCRIPTION]", Short: "Show a waiting plan, and approve exactly that one", Args: cobra.MaximumNArgs(1)}
	return newSession(command, func(s *session, name string) error {
		waiting, err := s.Waiting(s.Context(), s.namespace, name)
		if err != nil {
			return err
		}
		return s.carryOut(s.OutOrStdout(), reconciler.Preview{Plans: waiting.Plans}, func(ctx context.Context, _ func(string, string)) error { return waiting.Approve(ctx) })
	}).withConfirmation().Command
}

func importCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "import PACKAGE [--catalog NAME=SOURCE]", Short: "Take over a package that was installed by other means", Args: cobra.ExactArgs(1),
		Long: "Work out which version of a package is running, show how it differs from the\ncatalog's, adopt it, and print the Subscription to keep in Git.",
	}
	return newSession(command, func(s *session, name string) error {
		var catalogName string
		if len(s.catalogs.named) == 1 {
			catalogName, _, _ = strings.Cut(s.catalogs.named[0], "=")
		}
		declared, preview, err := s.PlanImport(s.Context(), s.namespace, name, catalogName)
		if err != nil {
			return err
		}
		for _, p := range preview.Plans {
			for i, step := range p.Steps {
				if step.Action == "create" && !s.diffs {
					p.Steps[i].Diff = ""
				}
			}
		}
		s.diffs = true
		if err := s.apply(s.ErrOrStderr(), declared, preview); err != nil {
			return err
		}
		return printYAML(s.OutOrStdout(), declared.Subscriptions...)
	}).withCatalogs().withDiffs().withConfirmation().Command
}

func rollbackCommand() *cobra.Command {
	command := &cobra.Command{Use: "rollback [SUBSCRIPTION]", Short: "Return to an earlier revision, and hold it there", Args: cobra.MaximumNArgs(1)}
	to := command.Flags().Int64("to", 0, "return to this `revision`, and not to the last one that differs")
	return newSession(command, func(s *session, name string) error {
		proposal, err := s.PlanRollback(s.Context(), s.namespace, name, *to)
		if err == nil {
			err = s.carryOut(s.OutOrStdout(), proposal.Preview, proposal.Run)
		}
		if err != nil {
			return err
		}
		fmt.Fprintln(s.OutOrStdout(), "It stays there until its spec changes. To say the same in Git:")
		return printYAML(s.OutOrStdout(), map[string]*v1alpha1.SubscriptionSpec{"spec": proposal.ForGit})
	}).withDiffs().withConfirmation().Command
}

func uninstallCommand() *cobra.Command {
	command := &cobra.Command{Use: "uninstall [SUBSCRIPTION]", Short: "Remove a Subscription, and what it installed", Args: cobra.MaximumNArgs(1)}
	var removal reconciler.Removal
	command.Flags().BoolVar(&removal.Resources, "delete-resources", false, "also delete its custom resources, in every namespace")
	command.Flags().BoolVar(&removal.CRDs, "delete-crds", false, "also delete its CRDs")
	command.Flags().BoolVar(&removal.Dependencies, "delete-dependencies", false, "also uninstall dependencies that nothing else needs")
	return newSession(command, func(s *session, name string) error {
		proposal, err := s.PlanUninstall(s.Context(), s.namespace, name, removal)
		if err != nil {
			return err
		}
		return s.carryOut(s.OutOrStdout(), proposal.Preview, proposal.Run)
	}).withConfirmation().Command
}
