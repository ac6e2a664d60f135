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
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	_ "golang.org/x/crypto/x509roots/fallback" // Chandler's image has no certificates of its own.

	"github.com/chandler-dev/chandler/internal/plain"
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

// commandLine returns Chandler's own arguments for the name that it was invoked by.
// Under the name opm they are the same, since serve takes opm's flags.
func commandLine(argv []string) []string {
	if filepath.Base(argv[0]) == probeName {
		return append([]string{probeName}, argv[1:]...)
	}
	return argv[1:]
}

func run(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)

	root := rootCommand()
	root.SetArgs(args)
	stdout := &checkedWriter{w: os.Stdout}
	root.SetOut(stdout)
	// Cobra would add this only as it runs, too late for what follows.
	root.InitDefaultCompletionCmd()
	root.PersistentPreRunE = func(*cobra.Command, []string) error { return refuseLogins(args) }
	started := false
	forEach(root, refuseUnknownSubcommands)
	forEach(root, explainArguments)
	forEach(root, func(command *cobra.Command) { noteStart(command, &started) })

	command, err := root.ExecuteContextC(ctx)
	if stdout.err != nil && (err == nil || errors.Is(err, errReported) || errors.Is(err, stdout.err)) {
		root.PrintErrf("%s: the output is incomplete: %v\n", command.CommandPath(), stdout.err)
		return exitFault
	}
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFault
	case !started || errors.As(err, &usageError{}):
		text := withoutLogins(plain.Text(err.Error()))
		root.PrintErrf("%s: %v\nRun '%[1]s --help' for usage.\n", command.CommandPath(), text)
		return exitUsage
	default:
		root.PrintErrf("%s: %v\n", command.CommandPath(), errorText(err))
		return exitFault
	}
}

// setGCPercent does nothing if the user has set GOGC.
func setGCPercent(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

// noteStart makes a command set started when its work begins. An error before that is cobra's, and about usage.
func noteStart(command *cobra.Command, started *bool) {
	work := command.RunE
	if work == nil {
		return
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		*started = true
		return work(command, args)
	}
}

// refuseUnknownSubcommands is for a command that only groups others. Cobra would print its help, and succeed.
func refuseUnknownSubcommands(command *cobra.Command) {
	if !command.HasParent() || !command.HasSubCommands() || command.Runnable() {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		var names []string
		for _, child := range command.Commands() {
			names = append(names, child.Name())
		}
		return fmt.Errorf("unknown command %q; choose one of %s", args[0], strings.Join(names, ", "))
	}
	command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
}

// explainArguments says what a command takes, where cobra would only count.
func explainArguments(command *cobra.Command) {
	check := command.Args
	if check == nil || command.HasSubCommands() {
		return
	}
	command.Args = func(command *cobra.Command, args []string) error {
		if err := check(command, args); err != nil {
			return fmt.Errorf("got %s; the form is: %s", count(len(args), "argument"), command.UseLine())
		}
		return nil
	}
}

func forEach(command *cobra.Command, visit func(*cobra.Command)) {
	visit(command)
	for _, child := range command.Commands() {
		forEach(child, visit)
	}
}

// requireFlags marks flags as required. That fails only for a flag that does not exist.
func requireFlags(command *cobra.Command, names ...string) {
	for _, name := range names {
		_ = command.MarkFlagRequired(name)
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print Chandler's version",
		Args:  cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "chandler version", version.String())
		},
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "chandler",
		Short:         "Build, serve and install catalogs of operators, charts, runtime classes and schedulers",
		Version:       version.String(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	addGroup(root, "Make a catalog",
		buildCommand(), filterCommand(), renderCommand(), validateCommand(), diffCommand(),
		initCommand(), generateCommand(),
		promoteCommand(), deprecateCommand(), removeCommand(),
		imagesCommand(), mirrorCommand(),
	)
	addGroup(root, "Use a catalog",
		serveCommand(), probeCommand(),
		searchCommand(), showCommand(), graphCommand(), resolveCommand(), exportCommand(),
	)
	addGroup(root, "Manage a cluster",
		manifestsCommand(), controllerCommand(), rbacCommand(),
		installCommand(), planCommand(), applyCommand(), approveCommand(), importCommand(),
		rollbackCommand(), uninstallCommand(), detachCommand(),
		statusCommand(), outdatedCommand(), historyCommand(), stateCommand(),
	)
	root.AddCommand(versionCommand())
	return root
}

// addGroup adds commands under one heading of the help.
func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, command := range commands {
		command.GroupID = title
		root.AddCommand(command)
	}
}
