package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
)

func buildCommands() []*cobra.Command {
	return []*cobra.Command{buildCommand(), filterCommand(), renderCommand(), validateCommand()}
}

// buildFlags are shared by the commands that store a catalog.
type buildFlags struct {
	*sourceFlags
	outputs indexbuilder.Outputs
}

func addBuildFlags(command *cobra.Command) *buildFlags {
	f, flags := &buildFlags{sourceFlags: addSourceFlags(command)}, command.Flags()
	flags.StringVarP(&f.outputs.DB, "output", "o", "", "write a compiled catalog to this `file` (catalog.db, if no output is named)")
	flags.StringVar(&f.outputs.FBC, "fbc", "", "write a file-based catalog to this `directory`")
	flags.StringVar(&f.outputs.Image, "image", "", "push a catalog image to this `reference`")
	flags.StringVar(&f.outputs.OCILayout, "oci-layout", "", "write a catalog image to this `directory`")
	flags.StringVar(&f.outputs.ServerImage, "server-image", "", "build the image on this `image` of Chandler, in place of the running program")
	flags.StringSliceVar(&f.outputs.Platforms, "platform", nil, "build the image for these platforms, as in linux/amd64,linux/arm64")
	flags.BoolVar(&f.PushBundles, "push-bundles", false, "build and push the images that --bundle-image names")
	flags.BoolVar(&f.PinDigests, "pin-digests", false, "replace image tags with digests")
	f.addMergeFlags(command)
	return f
}

func (f *sourceFlags) addMergeFlags(command *cobra.Command) {
	command.Flags().StringVar(&f.BundleImage, "bundle-image", "", "give bundles from directories an image, by a Go `template` over .Package and .Version")
	command.Flags().BoolVar(&f.Overwrite, "overwrite", false, "let a later source replace a bundle with other content")
}

func (f *buildFlags) build(command *cobra.Command, sources []string) error {
	outputs := f.outputs
	if outputs.Image+outputs.OCILayout == "" && (outputs.ServerImage != "" || len(outputs.Platforms) > 0) {
		return usagef("--platform and --server-image are for an image; add --image or --oci-layout")
	}
	result, err := f.load(command, sources...)
	if err != nil {
		return err
	}
	if outputs.DB+outputs.FBC+outputs.Image+outputs.OCILayout == "" {
		outputs.DB = "catalog.db"
	}
	_ = reportFindings(command, indexbuilder.StockOLMWarnings(result.Catalog), nil)
	options, err := f.options(command)
	if err != nil {
		return err
	}
	pushed, err := indexbuilder.Write(command.Context(), result, outputs, options)
	if err != nil {
		return err
	}
	summary := "built " + countContent(result.Catalog)
	if faults := result.Findings.Count(catalog.Error); faults > 0 {
		summary += "; " + count(faults, "fault") + " left something out, as listed above"
	}
	command.PrintErrln(summary)
	if pushed != "" {
		fmt.Fprintln(command.OutOrStdout(), pushed)
	}
	return nil
}

func countContent(c *catalog.Catalog) string {
	bundles := 0
	for _, p := range c.Packages {
		bundles += len(p.Bundles)
	}
	return count(len(c.Packages), "package") + " and " + count(bundles, "bundle")
}

func buildCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "build SOURCE...",
		Short: "Build a catalog: a catalog.db, a file-based catalog or an image",
		Long:  "Build one catalog of all the sources. Each output is replaced whole, or not at all.\n\n" + sourceHelp,
		Example: `  chandler build bundles/
  chandler build catalog/ bundles/widget/1.2.0 --fbc catalog/
  chandler build bundles/ --image registry.example/catalog:latest`,
		Args: cobra.MinimumNArgs(1),
	}
	command.RunE = addBuildFlags(command).build
	return command
}

// selectors is a flag that may be repeated. It does not split at commas, which ranges may hold.
type selectors []catalog.Selector

func (s *selectors) String() string { return "" }
func (s *selectors) Type() string   { return "selector" }

func (s *selectors) Set(text string) error {
	selector, err := catalog.ParseSelector(text)
	*s = append(*s, selector)
	return err
}

func (f *sourceFlags) addKeepFlag(command *cobra.Command) {
	command.Flags().Var((*selectors)(&f.Keep), "keep", "keep PACKAGE[/CHANNEL][@RANGE] and what it depends on; may be repeated")
}

func filterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "filter SOURCE --keep PACKAGE[/CHANNEL][@RANGE]...",
		Short:   "Build a catalog of some packages, and what they depend on",
		Long:    "Build a valid catalog of a part of another. Any edge that it gains is reported.\n\n" + sourceHelp,
		Example: `  chandler filter catalog.db --keep prometheus --keep 'cert-manager/stable@>=1.15' --fbc small/`,
		Args:    cobra.ExactArgs(1),
	}
	flags := addBuildFlags(command)
	flags.addKeepFlag(command)
	_ = command.MarkFlagRequired("keep")
	command.RunE = flags.build
	return command
}

func renderCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "render SOURCE...",
		Short: "Print sources as a file-based catalog",
		Long:  "Print sources as one file-based catalog.\n\n" + sourceHelp,
		Args:  cobra.MinimumNArgs(1),
	}
	flags, format := addSourceFlags(command), addOutputFlag(command, "json", "yaml")
	flags.addMergeFlags(command)
	command.RunE = func(command *cobra.Command, sources []string) error {
		result, err := flags.load(command, sources...)
		if err != nil {
			return err
		}
		return fbc.Write(command.OutOrStdout(), result.Catalog, fbc.Format(format.name))
	}
	return command
}

func validateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "validate SOURCE...",
		Short: "Report every problem of some sources, with its place and its fix",
		Long:  "Check all that opm validate does, and also ranges, constraints, dependencies and keys.\n\n" + sourceHelp,
		Args:  cobra.MinimumNArgs(1),
	}
	flags, format := addSourceFlags(command), addOutputFlag(command, "text", "json")
	strict := command.Flags().Bool("strict", false, "fail on warnings too")
	command.RunE = func(command *cobra.Command, sources []string) error {
		options, err := flags.options(command)
		if err != nil {
			return err
		}
		findings, err := indexbuilder.Validate(command.Context(), sources, options)
		if err != nil {
			return err
		}
		if format.name == "json" {
			err = printJSON(command.OutOrStdout(), append(catalog.Findings{}, findings...))
		} else {
			for _, f := range findings {
				command.PrintErrln(printable(f.String()))
			}
			command.PrintErrln(countFindings(findings))
		}
		if err == nil && (findings.Count(catalog.Error) > 0 || *strict && len(findings) > 0) {
			return errReported
		}
		return err
	}
	return command
}
