package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/internal/format/chart"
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
	valuesFiles := command.Flags().StringArray("values", nil,
		"give a chart the values in this `file`, in place of those of earlier runs; if repeated, later files win")

	s.onConnect(func(argument string) error {
		wanted.Namespace = s.namespace
		var err error
		wanted.Values, err = readValues(*valuesFiles)
		if err != nil {
			return err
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

// readValues merges some files of a chart's values, as Helm does. It returns nil if there are none.
func readValues(paths []string) ([]byte, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	var layers []json.RawMessage
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		values, err := chart.ReadValues(data)
		if err != nil {
			return nil, fmt.Errorf("%s is no YAML mapping: %w", path, err)
		}
		layers = append(layers, values)
	}
	return chart.MergeValues(layers...)
}
