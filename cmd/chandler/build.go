package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/catalog/fbc"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/plain"
)

// buildFlags are shared by the commands that store a catalog.
type buildFlags struct {
	*sourceFlags
	outputs indexbuilder.Outputs
}

func addBuildFlags(command *cobra.Command) *buildFlags {
	f := &buildFlags{sourceFlags: addSourceFlags(command)}
	f.addMergeFlags(command)

	flags := command.Flags()
	flags.StringVarP(&f.outputs.DB, "output", "o", "",
		"write a compiled catalog to this `file` (catalog.db, if no output is named)")
	flags.StringVar(&f.outputs.FBC, "fbc", "", "write a file-based catalog to this `directory`")
	flags.StringVar((*string)(&f.outputs.FBCFormat), "fbc-format", "",
		"write new packages there in this `format`: yaml or json (by default, as the others are)")
	flags.StringVar(&f.outputs.Image, "image", "", "push a catalog image to this `reference`")
	flags.StringVar(&f.outputs.OCILayout, "oci-layout", "", "write a catalog image to this `directory`")
	flags.StringVar(&f.outputs.ServerImage, "server-image", "",
		"build the image on this `image` of Chandler, in place of the running program")
	flags.StringSliceVar(&f.outputs.Platforms, "platform", nil,
		"build the image for these platforms, as in linux/amd64,linux/arm64")
	flags.BoolVar(&f.PushBundles, "push-bundles", false, "build and push the images that --bundle-image names")
	flags.BoolVar(&f.PinDigests, "pin-digests", false, "replace image tags with digests")
	return f
}

// checkedOutputs returns the outputs that the flags name, or else catalog.db.
func (f *buildFlags) checkedOutputs() (indexbuilder.Outputs, error) {
	outputs := f.outputs
	hasImageFlags := outputs.ServerImage != "" || len(outputs.Platforms) > 0
	if hasImageFlags && !makesImage(outputs) {
		return outputs, usagef("--platform and --server-image are for an image; add --image or --oci-layout")
	}
	if outputs.DB == "yaml" || outputs.DB == "json" {
		const format = "here -o names the file of a catalog.db; for %s, use --fbc DIR --fbc-format %[1]s"
		return outputs, usagef(format, outputs.DB)
	}
	if outputs.FBCFormat != "" && outputs.FBC == "" {
		return outputs, usagef("--fbc-format is for a directory; add --fbc")
	}
	if !makesImage(outputs) && outputs.DB == "" && outputs.FBC == "" {
		outputs.DB = "catalog.db"
	}
	return outputs, nil
}

func makesImage(outputs indexbuilder.Outputs) bool {
	return outputs.Image != "" || outputs.OCILayout != ""
}

func (f *buildFlags) build(command *cobra.Command, sources []string) error {
	outputs, err := f.checkedOutputs()
	if err != nil {
		return err
	}
	if err := outputs.Check(command.Context()); err != nil {
		return err
	}
	f.NeighbourDir = outputs.FBC
	result, err := f.load(command, sources...)
	if err != nil {
		return err
	}
	warnings := indexbuilder.StockOLMWarnings(result.Catalog)
	if makesImage(outputs) {
		warnings = append(warnings, catalogdWarnings(result.Catalog)...)
	}
	// Given no error, this returns none.
	_ = reportFindings(command, warnings, nil)

	options, err := f.options(command)
	if err != nil {
		return err
	}
	report, err := indexbuilder.WriteWithReport(command.Context(), result, outputs, options)
	if err != nil {
		return err
	}

	command.PrintErrln(buildSummary(result))
	for _, line := range append(keptWarning(report, outputs), droppedWarning(report, outputs)...) {
		command.PrintErrln(plain.Line(line))
	}
	if report.Pushed != "" {
		fmt.Fprintln(command.OutOrStdout(), report.Pushed)
	}
	return nil
}

// catalogdWarnings is for a catalog image, since that is the only form that catalogd takes.
func catalogdWarnings(c *catalog.Catalog) catalog.Findings {
	inline := 0
	for _, p := range c.Packages {
		for _, b := range p.Bundles {
			if b.Image == "" && b.Chart() == nil {
				inline++
			}
		}
	}
	if inline == 0 {
		return nil
	}
	return catalog.Findings{{
		Severity: catalog.Warning,
		Fault:    "OLM v1 installs only from bundle images, and this catalog has " + count(inline, "inline bundle"),
		Fix:      "if it is for catalogd, add --bundle-image and --push-bundles",
	}}
}

func buildSummary(result indexbuilder.Result) string {
	bundles := 0
	for _, p := range result.Catalog.Packages {
		bundles += len(p.Bundles)
	}
	summary := "built " + count(len(result.Catalog.Packages), "package") + " and " + count(bundles, "bundle")
	if faults := result.Findings.Count(catalog.Error); faults > 0 {
		summary += "; " + count(faults, "fault") + " left something out, as listed above"
	}
	return summary
}

// keptWarning returns the lines that tell what the directory of --fbc holds beyond the build, if it holds anything.
func keptWarning(report indexbuilder.WriteReport, outputs indexbuilder.Outputs) []string {
	dir := outputs.FBC
	kept := func(noun string, names []string) string {
		return fmt.Sprintf("%s: warning: kept %s that this build did not make: %s",
			dir, count(len(names), noun), firstFew(names))
	}

	var lines []string
	if len(report.KeptPackages) > 0 {
		lines = append(lines,
			kept("package", report.KeptPackages),
			"  to take one out, run: chandler remove "+dir+" PACKAGE --force")
	}
	if len(report.KeptDocuments) > 0 {
		lines = append(lines,
			kept("custom document", report.KeptDocuments),
			"  to take one out, delete it from its file")
	}
	if len(lines) == 0 {
		return nil
	}

	for _, other := range []string{outputs.DB, outputs.OCILayout, outputs.Image} {
		if other != "" {
			lines = append(lines, "  "+other+" lacks what was kept; to include that, build it from "+dir)
		}
	}
	return lines
}

// droppedWarning returns the lines that tell what the directory of --fbc has lost, if it has lost anything.
func droppedWarning(report indexbuilder.WriteReport, outputs indexbuilder.Outputs) []string {
	if len(report.Dropped) == 0 {
		return nil
	}
	return []string{
		fmt.Sprintf("%s: warning: dropped what the sources lack: %s", outputs.FBC, strings.Join(report.Dropped, ", ")),
		"  to keep such things, put them in the sources, or add versions with " + outputs.FBC + " as the first source",
	}
}

// firstFew lists the start of some names, and counts the rest.
func firstFew(names []string) string {
	const limit = 5
	if len(names) <= limit {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:limit], ", "), len(names)-limit)
}

func buildCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "build SOURCE...",
		Short: "Build a catalog: a catalog.db, a file-based catalog or an image",
		Long: `Build one catalog of all the sources. A build that fails or is killed loses nothing.
The directory of --fbc also keeps the packages that came from elsewhere, with a warning.

` + sourceHelp,
		Example: `  chandler build bundles/
  chandler build catalog/ bundles/widget/1.2.0 --fbc catalog/
  chandler build bundles/ --image registry.example/catalog:latest`,
		Args: cobra.MinimumNArgs(1),
	}
	flags := addBuildFlags(command)
	command.RunE = flags.build
	return command
}

func filterCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "filter SOURCE --keep PACKAGE[/CHANNEL][@RANGE]...",
		Short:   "Build a catalog of some packages, and what they depend on",
		Long:    "Build a valid catalog from part of another, and report any upgrade edge it adds.\n\n" + sourceHelp,
		Example: `  chandler filter catalog.db --keep prometheus --keep 'cert-manager/stable@>=1.15' --fbc small/`,
		Args:    cobra.ExactArgs(1),
	}
	flags := addBuildFlags(command)
	flags.addKeepFlag(command)
	command.MarkFlagsOneRequired("keep", "heads")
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
	flags := addSourceFlags(command)
	flags.addMergeFlags(command)
	flags.addKeepFlag(command)
	format := addOutputFlag(command, "json", "yaml")
	asTemplate := command.Flags().Bool("template", false, "print a basic template, which names bundles by image")

	command.RunE = func(command *cobra.Command, sources []string) error {
		result, err := flags.load(command, sources...)
		if err != nil {
			return err
		}
		if *asTemplate {
			return fbc.WriteTemplate(command.OutOrStdout(), result.Catalog, fbc.Format(format.name))
		}
		return fbc.Write(command.OutOrStdout(), result.Catalog, fbc.Format(format.name))
	}
	return command
}
