package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/indexbuilder"
)

func generateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "generate",
		Short: "Write a bundle's metadata, or a Dockerfile for another image builder",
	}
	command.AddCommand(generateMetadataCommand(), generateDockerfileCommand())
	return command
}

func generateMetadataCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "metadata BUNDLE-DIR [--package NAME] [--channels A,B]",
		Short: "Write metadata/annotations.yaml beside a directory of manifests",
		Long: `Write metadata/annotations.yaml beside BUNDLE-DIR/manifests. In a file that exists,
only what the flags name is changed, and what is missing is added.`,
		Example: "  chandler generate metadata bundle --package ledger --channels stable,fast --default-channel stable",
		Args:    cobra.ExactArgs(1),
	}
	var annotations indexbuilder.Annotations
	flags := command.Flags()
	flags.StringVar(&annotations.Package, "package", "", "the package's name")
	flags.StringSliceVar(&annotations.Channels, "channels", nil, "the bundle's channels (stable, if it has none)")
	flags.StringVar(&annotations.DefaultChannel, "default-channel", "", "the package's default channel")

	command.RunE = func(command *cobra.Command, args []string) error {
		findings, err := indexbuilder.Annotate(args[0], annotations)
		return reportFindings(command, findings, err)
	}
	return command
}

func generateDockerfileCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "dockerfile DIR [--base-image REF]",
		Short: "Print a Dockerfile for a file-based catalog or a bundle",
		Long: `Print a Dockerfile for the directory of a file-based catalog or of a bundle. Build it
from the working directory. chandler build makes the same images with no Dockerfile.`,
		Example: "  chandler generate dockerfile catalog --base-image registry.example/chandler:1 > catalog.Dockerfile",
		Args:    cobra.ExactArgs(1),
	}
	base := command.Flags().String("base-image", "", "serve a catalog with this `image` of Chandler or of opm")
	labels := command.Flags().StringToString("label", nil, "give the image a label, as KEY=VALUE; may be repeated")

	command.RunE = func(command *cobra.Command, args []string) error {
		text, err := indexbuilder.Dockerfile(args[0], *base, *labels)
		if err != nil {
			return err
		}
		_, err = fmt.Fprint(command.OutOrStdout(), text)
		return err
	}
	return command
}
