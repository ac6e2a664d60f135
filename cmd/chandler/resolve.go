package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/plain"
	"github.com/chandler-dev/chandler/reconciler"
)

func resolveCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "resolve --catalog NAME=SOURCE... -f FILE",
		Short: "Say what some Subscriptions would install, with no cluster",
		Long: `Say what some Subscriptions would install next, and why. FILE may also hold
CatalogSources, OperatorGroups and installed ClusterServiceVersions, as kubectl
prints them. -o yaml prints a lock file: exact pins, dependencies included.

` + sourceHelp,
		Example: "  chandler resolve --catalog operatorhubio-catalog=catalog.db " +
			"-f subscriptions.yaml -o yaml > lock.yaml",
		Args: cobra.NoArgs,
	}
	catalogs := addCatalogFlags(command)
	requireFlags(command, "catalog")
	files := addFileFlag(command)
	format := addOutputFlag(command, "text", "name", "json", "yaml")
	namespace := command.Flags().StringP("namespace", "n", "operators", "the namespace of objects that name none")
	kubeVersion := addKubeVersionFlag(command, "pass over bundles that this `version` of Kubernetes cannot run")
	architectures := command.Flags().StringSlice("arch", nil,
		"pass over bundles that run on none of these architectures")

	command.RunE = func(command *cobra.Command, _ []string) error {
		declared, err := readDeclared(command, *files, *namespace)
		if err != nil {
			return err
		}
		indexed, err := catalogs.index(command)
		if err != nil {
			return err
		}
		cluster := resolver.Cluster{Version: *kubeVersion, Architectures: *architectures}

		resolve := resolver.Resolve
		if format.name == "yaml" {
			// A lock file pins where the upgrades end, and not only the next one.
			resolve = resolver.Settle
		}
		result, err := resolve(command.Context(), declared.Request(indexed, cluster))
		if err != nil {
			return err
		}

		if err := printResolution(command.OutOrStdout(), format.name, declared, result); err != nil {
			return err
		}
		for _, failure := range result.Failures {
			command.PrintErrln(failure)
		}
		if len(result.Failures) > 0 {
			return errReported
		}
		return nil
	}
	return command
}

// index reads each catalog for the resolver. One that cannot be read keeps its error, for the resolver to explain.
func (f *catalogFlags) index(command *cobra.Command) ([]resolver.Catalog, error) {
	clients, err := f.dialAll(command)
	if err != nil {
		return nil, err
	}

	var catalogs []resolver.Catalog
	for name, server := range clients {
		c := resolver.Catalog{Name: resolver.Name{Name: name}}
		snapshot, err := server.Snapshot(command.Context())
		if err != nil {
			c.Err = err
		} else {
			c.Index = snapshot.Index()
		}
		catalogs = append(catalogs, c)
	}
	return catalogs, nil
}

func printResolution(w io.Writer, format string, declared *reconciler.Declared, result resolver.Result) error {
	switch format {
	case "json":
		return printMessage(w, describe.Resolution(result))
	case "yaml":
		// A lock file that lacked a Subscription would uninstall it.
		if len(result.Failures) > 0 {
			return nil
		}
		return printRequests(w, declared.Lock(result), declared.LockExtensions(result))
	case "name":
		for choice := range result.Choices() {
			fmt.Fprintln(w, plain.Line(choice.Bundle.Name))
		}
	default:
		for choice := range result.Choices() {
			printChoice(w, choice)
		}
	}
	return nil
}

func printChoice(w io.Writer, choice resolver.Choice) {
	var action string
	switch {
	case !choice.Changes():
		action = "keep"
	case choice.Installed != nil:
		action = "upgrade " + choice.Installed.Version.String() + " to"
	default:
		action = "install"
	}
	printLines(w, "", fmt.Sprintf("%s: %s %s", choice.Subscription, action, choice.Bundle.Name))
	printLines(w, "  ", choice.Reason)
	printIndented(w, "  ", choice.Notes()...)
}
