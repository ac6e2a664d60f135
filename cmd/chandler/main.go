// Chandler builds, serves and installs catalogs of Kubernetes operators,
// runtime classes and schedulers. This package holds only flags, wiring and
// printing; the work is done by the libraries.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // Chandler's image has no certificates of its own.

	"github.com/chandler-dev/chandler/internal/version"
)

const (
	exitFault = 1
	exitUsage = 2
)

// errReported ends a command with exit status 1 when it has already said why.
var errReported = errors.New("the fault has been reported")

// A usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() { os.Exit(run(commandLine(os.Args))) }

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := rootCommand()
	root.SetArgs(args)
	started := false
	forEach(root, explainArguments)
	forEach(root, func(command *cobra.Command) { noteStart(command, &started) })
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFault
	case !started || errors.As(err, &usageError{}):
		root.PrintErrf("%s: %v\nRun '%[1]s --help' for usage.\n", command.CommandPath(), err)
		return exitUsage
	default:
		root.PrintErrf("%s: %v\n", command.CommandPath(), err)
		return exitFault
	}
}

// setGCPercent yields to a setting of the user's own.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// noteStart tells cobra's own errors, which are all about usage, from those of a command.
func noteStart(command *cobra.Command, started *bool) {
	if work := command.RunE; work != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return work(command, args)
		}
	}
}

// explainArguments says what a command takes, where cobra would only count.
func explainArguments(command *cobra.Command) {
	if check := command.Args; check != nil && !command.HasSubCommands() {
		command.Args = func(command *cobra.Command, args []string) error {
			if check(command, args) != nil {
				return fmt.Errorf("got %s; the form is: %s", count(len(args), "argument"), command.UseLine())
			}
			return nil
		}
	}
}

func forEach(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		forEach(child, visit)
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Print Chandler's version", Args: cobra.NoArgs, Run: func(command *cobra.Command, _ []string) {
		fmt.Fprintln(command.OutOrStdout(), "chandler version", version.String())
	}}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "chandler",
		Short:         "Build, serve and install catalogs of operators, runtime classes and schedulers",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup := func(title string, lists ...[]*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, list := range lists {
			for _, command := range list {
				command.GroupID = title
				root.AddCommand(command)
			}
		}
	}
	addGroup("Make a catalog", buildCommands(), editCommands(), mirrorCommands())
	addGroup("Use a catalog", serveCommands(), browseCommands(), resolveCommands())
	addGroup("Manage a cluster", controllerCommands(), clusterCommands())
	root.AddCommand(versionCommand())
	return root
}
