package main

import (
	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/indexbuilder"
)

const kubeVersionHelp = "include the official scheduler image for this `version` of Kubernetes"

func imagesCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "images [PACKAGE[/CHANNEL][@RANGE]...]",
		Short: "List every image that a catalog, or a part of it, needs",
		Long:  "List every image that a catalog, or a part of it, needs.\n\n" + sourceHelp,
	}
	flags := addOneCatalogFlags(command)
	format := addOutputFlag(command, "text", "json")
	kubeVersion := addKubeVersionFlag(command, kubeVersionHelp)
	command.Flags().BoolVar(&flags.Offline, "offline", false,
		"pull no bundle image, and so miss what only its manifests name")
	command.ValidArgsFunction = flags.completePackages

	command.RunE = func(command *cobra.Command, args []string) error {
		for _, arg := range args {
			selector, err := parseSelector(arg)
			if err != nil {
				return err
			}
			flags.Keep = append(flags.Keep, selector)
		}
		result, err := flags.load(command, flags.source)
		if err != nil {
			return err
		}

		options, err := flags.options(command)
		if err != nil {
			return err
		}
		images, findings, err := indexbuilder.Images(command.Context(), result.Catalog, *kubeVersion, options)
		if err := reportFindings(command, findings, err); err != nil {
			return err
		}

		if format.name == "json" {
			return printJSONList(command.OutOrStdout(), images)
		}
		printLines(command.OutOrStdout(), "", images...)
		return nil
	}
	return command
}
