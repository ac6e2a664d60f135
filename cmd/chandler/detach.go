package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

func detachCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "detach (SUBSCRIPTION | --all)",
		Short: "Stop managing installs, and leave them running",
		Long: `Stop managing an install, and leave it running. After --all, Chandler can be
removed. It prints the Subscriptions that take the installs back.`,
		Args: cobra.MaximumNArgs(1),
	}
	s := newSession(command)
	s.addConfirmationFlags()
	all := command.Flags().Bool("all", false, "detach every install, in every namespace")

	s.onConnect(func(name string) error {
		if *all == (name != "") {
			return usagef("name one Subscription, or pass --all")
		}
		detachment, err := s.planDetach(name)
		if err != nil {
			return err
		}

		// Standard output is kept for the YAML. That comes first, so a run that is cut short loses no Subscription.
		detach := func(ctx context.Context, progress progressFunc) error {
			err := printRequests(s.OutOrStdout(), detachment.Subscriptions, detachment.ClusterExtensions)
			if err != nil {
				return err
			}
			return detachment.Run(ctx, progress)
		}
		return s.confirmAndRun(s.ErrOrStderr(), detachment.Preview, detach)
	})
	return command
}

func (s *session) planDetach(name string) (*reconciler.Detachment, error) {
	if name == "" {
		return s.PlanDetachAll(s.Context())
	}
	return s.PlanDetach(s.Context(), s.namespace, name)
}
