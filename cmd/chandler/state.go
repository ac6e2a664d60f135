package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

func stateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "state",
		Short: "Export, back up or restore what Chandler knows of a cluster",
	}
	command.AddCommand(stateExportCommand(), stateBackupCommand(), stateRestoreCommand())
	return command
}

func stateExportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export",
		Short: "Print catalogs, Subscriptions and revisions as JSON, without Secret data",
		Args:  cobra.NoArgs,
	}
	s := newSession(command)

	s.onConnect(func(string) error {
		state, err := s.State(s.Context())
		if err != nil {
			return err
		}
		return printJSON(s.OutOrStdout(), state)
	})
	return command
}

func stateBackupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "backup FILE",
		Short: "Save the installs, their history and the service CA, with its keys",
		Long: `Save the installs, their history and the service CA. The file holds private keys
and credentials, and only you may read it. With - it goes to standard output.`,
		Args: cobra.ExactArgs(1),
	}
	s := newSession(command)

	s.onConnect(func(path string) error {
		var content bytes.Buffer
		notes, err := s.Backup(s.Context(), &content)
		if err != nil {
			return err
		}
		printIndented(s.ErrOrStderr(), "note: ", notes...)
		if path == "-" {
			_, err := content.WriteTo(s.OutOrStdout())
			return err
		}
		if err := writePrivateFile(path, content.Bytes()); err != nil {
			return err
		}
		s.PrintErrf("%s holds private keys and credentials; keep it as you would a Secret\n", path)
		return nil
	})
	return command
}

// writePrivateFile replaces a file in one step, with one that only its owner may read at any moment.
func writePrivateFile(path string, content []byte) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is no plain file; name one, or - for standard output", path)
	}
	existing, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot tell whether %s is a backup (%w); choose another name, or delete it", path, err)
	}
	if len(existing) > 0 && !reconciler.IsBackup(existing) {
		return fmt.Errorf("%s exists, and is no backup; choose another name, or delete it", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())

	_, err = file.Write(content)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}

func stateRestoreCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "restore FILE",
		Short: "Create what a backup holds, and wait until it is ready",
		Args:  cobra.ExactArgs(1),
	}
	s := newSession(command)
	s.addConfirmationFlags()

	s.onConnect(func(path string) error {
		data, err := readFileOrStdin(command, path)
		if err != nil {
			return err
		}
		proposal, err := s.PlanRestore(s.Context(), data)
		if err != nil {
			return fmt.Errorf("cannot restore %s: %w", path, err)
		}
		if !slices.ContainsFunc(proposal.Plans, func(p reconciler.Plan) bool { return p.Changes() }) {
			// All that is left is to wait, which needs no consent.
			s.yes = true
		}
		return s.confirmAndRun(s.OutOrStdout(), proposal.Preview, proposal.Run)
	})
	return command
}
