package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

func installCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "install (PACKAGE | SOURCE)",
		Short: "Install a package from the cluster's catalogs, or a bundle that is in none",
		Long: `Install a package from the cluster's catalogs, or a bundle that is in none, and
print the Subscription to keep in Git. Run it again to change the version. A
SOURCE has a slash, as ./bundle and docker://REF do.`,
		Example: `  chandler install prometheus -n operators --version '~0.70'
  chandler install ./bundle -n operators`,
		Args: cobra.ExactArgs(1),
	}
	s := newSession(command)
	s.catalogs = &catalogFlags{sourceFlags: addSourceFlags(command)}
	s.limitMirrorHelp()
	s.addDiffFlag()
	s.addConfirmationFlags()
	var wanted reconciler.Install
	command.Flags().StringVar(&wanted.Version, "version", "", "keep it at this version, or in this range")
	command.Flags().StringVar(&wanted.Channel, "channel", "", "follow this channel")
	valuesFile := command.Flags().String("values", "", "give a chart the values in this `file`")

	s.onConnect(func(argument string) error {
		wanted.Namespace = s.namespace
		if *valuesFile != "" {
			var err error
			wanted.Values, err = os.ReadFile(*valuesFile)
			if err != nil {
				return err
			}
		}
		if argument == "." || strings.Contains(argument, "/") || strings.HasSuffix(argument, ".tgz") {
			source, err := s.catalogs.dial(command, argument)
			if err != nil {
				return err
			}
			wanted.Source = source
		} else {
			wanted.Package = argument
		}
		declared, preview, err := s.PlanInstall(s.Context(), wanted)
		if info, errStat := os.Stat(wanted.Package); err != nil && errStat == nil && info.IsDir() {
			return fmt.Errorf("%w; for the directory of that name, write ./%s", err, argument)
		}
		if err != nil {
			return err
		}

		// Standard output is kept for the YAML.
		if err := s.confirmAndApply(s.ErrOrStderr(), declared, preview); err != nil {
			return err
		}
		if len(declared.ClusterExtensions) > 0 {
			extension := declared.ClusterExtensions[0]
			forGit := apiv1.ClusterExtension{TypeMeta: extension.TypeMeta, Spec: extension.Spec}
			forGit.Name = extension.Name
			return printYAML(s.OutOrStdout(), forGit)
		}
		sub := declared.Subscriptions[0]
		forGit := v1alpha1.Subscription{TypeMeta: sub.TypeMeta, Spec: sub.Spec}
		forGit.Namespace = sub.Namespace
		forGit.Name = sub.Name
		return printYAML(s.OutOrStdout(), forGit)
	})
	return command
}
