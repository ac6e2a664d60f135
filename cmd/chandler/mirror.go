package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/indexbuilder"
)

type mirrorFlags struct {
	*sourceFlags
	mirror      indexbuilder.MirrorOptions
	kubeVersion *string
	config      string
	settingsDir string
	list        bool
}

func mirrorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "mirror (FROM TO | --config FILE TO | --list ARCHIVE)",
		Short: "Copy a catalog and all its images to a registry or an archive",
		Long: `Copy a catalog and all its images, with every platform and signature. Repository
paths and digests are kept. Only what is missing is sent, so running it again
finishes a copy that was cut short.

FROM is docker://REF or an archive. TO is docker://HOST[/PATH] or FILE.tar.`,
		Example: `  chandler mirror docker://registry.example/catalog:latest site.tar --keep ledger
  chandler mirror --config imageset.yaml second.tar --since site.tar
  chandler mirror site.tar docker://mirror.example/operators`,
		Args: cobra.RangeArgs(1, 2),
	}
	f := &mirrorFlags{sourceFlags: addSourceFlags(command)}
	f.addKeepFlag(command)
	f.kubeVersion = addKubeVersionFlag(command, kubeVersionHelp)

	flags := command.Flags()
	flags.StringVar(&f.config, "config", "", "copy what the ImageSetConfiguration in this `file` lists")
	flags.BoolVar(&f.list, "list", false, "list what an archive holds")
	flags.BoolVar(&f.mirror.DryRun, "dry-run", false, "list what would be sent, with its size, and write nothing")
	flags.StringVar(&f.mirror.Since, "since", "", "leave out all that this earlier `archive` brought")
	flags.BoolVar(&f.mirror.ByRegistry, "by-registry", false, "put each original registry's name into the path")
	flags.IntVar(&f.mirror.MaxNestedPaths, "max-nested-paths", 0,
		"give a repository's path at most this many parts, and join the rest with hyphens")
	flags.StringVar(&f.mirror.ServerImage, "server-image", "",
		"build the new image of a filtered catalog on this `image` of Chandler")
	flags.StringVar(&f.settingsDir, "settings-dir", "mirror-settings",
		"add the catalogs' objects and the nodes' mirror settings to this `directory`")
	command.MarkFlagsMutuallyExclusive("config", "list")

	command.RunE = f.run
	return command
}

func (f *mirrorFlags) run(command *cobra.Command, args []string) error {
	takesOne := f.config != "" || f.list
	if takesOne != (len(args) == 1) {
		return usagef("got %s; the form is: %s", count(len(args), "argument"), command.UseLine())
	}
	if f.list {
		return listArchive(command, args[0])
	}
	narrows := f.config != "" || len(f.Keep) > 0 || f.HeadsOnly
	if f.mirror.ServerImage != "" && !narrows {
		return usagef("--server-image is for the new image that --keep makes; a whole catalog is copied as it is")
	}

	var err error
	f.mirror.Options, err = f.options(command)
	if err != nil {
		return err
	}
	f.mirror.KubeVersion = *f.kubeVersion
	to := args[len(args)-1]
	var mirrored indexbuilder.Mirrored
	if f.config != "" {
		mirrored, err = indexbuilder.MirrorImageSet(command.Context(), f.config, to, f.mirror)
	} else {
		mirrored, err = indexbuilder.Mirror(command.Context(), args[0], to, f.mirror)
	}
	if err := reportFindings(command, mirrored.Findings, err); err != nil {
		return err
	}
	return f.finish(command, mirrored, to)
}

// finish says what was done, and writes the settings.
func (f *mirrorFlags) finish(command *cobra.Command, mirrored indexbuilder.Mirrored, to string) error {
	out := command.OutOrStdout()
	if f.mirror.DryRun {
		printSent(out, mirrored)
		fmt.Fprintf(out, "would copy %s to %s%s\n", amountSent(mirrored), to, notSent(mirrored))
		return nil
	}
	fmt.Fprintf(out, "copied %s to %s%s\n", amountSent(mirrored), to, notSent(mirrored))

	// An archive needs no settings.
	if mirrored.Registry == "" {
		return nil
	}
	dir, err := f.writeSettings(command, mirrored)
	if err != nil {
		return err
	}
	needed := "the flags in controller-flags.txt"
	if mirrors := mirrored.Mirrors(); len(mirrors) == 1 {
		needed = "only --mirror '" + mirrors[0] + "'"
	}
	fmt.Fprintf(out, "wrote the settings to %s; Chandler's controller needs %s\n", dir, needed)
	return nil
}

// writeSettings returns the directory that it used. A second mirror of the same images gets a subdirectory,
// whose name is the same from run to run.
func (f *mirrorFlags) writeSettings(command *cobra.Command, mirrored indexbuilder.Mirrored) (string, error) {
	err := mirrored.WriteSettings(f.settingsDir, f.plainHTTP)
	if !errors.Is(err, indexbuilder.ErrSettingsClash) {
		return f.settingsDir, err
	}
	layout := fmt.Sprintln(mirrored.Registry, f.mirror.ByRegistry, f.mirror.MaxNestedPaths)
	dir := filepath.Join(f.settingsDir, fmt.Sprintf("other-%.4x", sha256.Sum256([]byte(layout))))
	command.PrintErrf("warning: %v; use those in %s, or give each mirror its own --settings-dir\n", err, dir)
	return dir, mirrored.WriteSettings(dir, f.plainHTTP)
}

func listArchive(command *cobra.Command, path string) error {
	listed, err := indexbuilder.ListArchive(command.Context(), path)
	if err != nil {
		return err
	}
	printSent(command.OutOrStdout(), listed)
	printLines(command.OutOrStdout(), "", fmt.Sprintf("%s has %s%s", path, amountSent(listed), notSent(listed)))
	return nil
}

func printSent(w io.Writer, mirrored indexbuilder.Mirrored) {
	var rows table
	for _, image := range mirrored.Sent {
		role := ""
		if slices.Contains(mirrored.Catalogs, image.Reference) {
			role = "catalog"
		}
		rows.add(byteSize(image.Bytes), image.Reference, role)
	}
	rows.print(w, "")
}

func amountSent(mirrored indexbuilder.Mirrored) string {
	var bytes int64
	for _, image := range mirrored.Sent {
		bytes += image.Bytes
	}
	return fmt.Sprintf("%s (%s)", count(len(mirrored.Sent), "image"), byteSize(bytes))
}

// notSent is the end of a sentence, or nothing.
func notSent(mirrored indexbuilder.Mirrored) string {
	rest := len(mirrored.Images) - len(mirrored.Sent)
	switch {
	case mirrored.Since != "":
		return fmt.Sprintf("; it adds to %s, which has %d more", mirrored.Since, rest)
	case rest > 0 && mirrored.Registry != "":
		return fmt.Sprintf("; %d more were there already", rest)
	default:
		return ""
	}
}

func byteSize(bytes int64) string {
	size := float64(bytes) / 1024
	for _, unit := range []string{"KiB", "MiB"} {
		if size < 1024 {
			return fmt.Sprintf("%.1f %s", size, unit)
		}
		size /= 1024
	}
	return fmt.Sprintf("%.1f GiB", size)
}
