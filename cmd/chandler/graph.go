package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/plain"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

func graphCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "graph PACKAGE[/CHANNEL][@VERSION]",
		Short: "Show a channel's upgrades, or the path from one version",
		Example: `  chandler graph prometheus -o dot | dot -Tsvg > prometheus.svg
  chandler graph prometheus@0.47.0`,
		Args: cobra.ExactArgs(1),
	}
	flags := addBrowseFlags(command)
	format := addOutputFlag(command, "text", "mermaid", "dot", "json")
	command.ValidArgsFunction = flags.completePackages

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[0])
		if err != nil {
			return err
		}
		return flags.browse(command, func(service catalogv1.CatalogServiceClient) error {
			channel, err := selectChannel(command.Context(), service, selector)
			if err != nil {
				return err
			}
			if selector.Versions == "" {
				return printGraph(command.OutOrStdout(), format.name, channel)
			}

			path, err := service.GetUpgradePath(command.Context(), &catalogv1.GetUpgradePathRequest{
				Package: selector.Package,
				Channel: selector.Channel,
				From:    selector.Versions,
			})
			if err != nil {
				return err
			}
			if format.name == "json" {
				return printMessage(command.OutOrStdout(), path)
			}
			if !path.GetReachable() {
				return fmt.Errorf("no upgrade in channel %q leads from %s to %s",
					path.GetChannel(), plain.Line(path.GetFrom()), plain.Line(path.GetTo()))
			}
			channel.Entries = pathEntries(path, selector.Versions)
			return printGraph(command.OutOrStdout(), format.name, channel)
		})
	}
	return command
}

// pathEntries turns a path into channel entries, so that it prints as a channel does.
func pathEntries(path *catalogv1.UpgradePath, fromVersion string) []*catalogv1.ChannelEntry {
	last := &catalogv1.ChannelEntry{
		Bundle:      path.GetFrom(),
		Version:     fromVersion,
		Installable: true,
	}
	entries := []*catalogv1.ChannelEntry{last}
	for _, hop := range path.GetHops() {
		last.Next = hop
		last = &catalogv1.ChannelEntry{
			Bundle:      hop.GetBundle(),
			Version:     hop.GetVersion(),
			Release:     hop.GetRelease(),
			Installable: true,
		}
		entries = append(entries, last)
	}
	return entries
}

// printGraph shows each version's next upgrade.
func printGraph(w io.Writer, format string, channel *catalogv1.Channel) error {
	switch format {
	case "json":
		return printMessage(w, channel)
	case "dot":
		return printDiagram(w, dotSyntax, channel)
	case "mermaid":
		return printDiagram(w, mermaidSyntax, channel)
	default:
		var rows table
		for _, e := range channel.GetEntries() {
			rows.add(describe.VersionName(e), upgradeText(channel, e), entryNotes(e))
		}
		rows.print(w, "")
		return nil
	}
}

func upgradeText(channel *catalogv1.Channel, e *catalogv1.ChannelEntry) string {
	next := e.GetNext()
	switch {
	case next != nil:
		return fmt.Sprintf("-> %s by %s", describe.VersionName(next), describe.EdgeName(next.GetEdge()))
	case e.GetBundle() == channel.GetHead():
		return "the head of " + channel.GetName()
	default:
		return "no upgrade"
	}
}

func entryNotes(e *catalogv1.ChannelEntry) string {
	var notes []string
	if !e.GetInstallable() {
		notes = append(notes, "skipped")
	}
	if e.GetDeprecation() != "" {
		notes = append(notes, "deprecated")
	}
	return strings.Join(notes, " ")
}

// A diagramSyntax is how one language writes a graph.
type diagramSyntax struct {
	header string
	// node is a format of a number and a label.
	node string
	// edge is a format of two nodes' numbers and a label.
	edge   string
	footer string
}

var (
	dotSyntax = diagramSyntax{
		header: "digraph upgrades {\n  rankdir=BT\n",
		node:   "  v%d [label=%q]\n",
		edge:   "  v%d -> v%d [label=%q]\n",
		footer: "}\n",
	}
	mermaidSyntax = diagramSyntax{
		header: "flowchart BT\n",
		node:   "  v%d[%q]\n",
		edge:   "  v%[1]d -->|%[3]s| v%[2]d\n",
	}
)

// printDiagram numbers the nodes and labels them by version, so that nothing needs escaping.
func printDiagram(w io.Writer, syntax diagramSyntax, channel *catalogv1.Channel) error {
	numberOf := map[string]int{}
	for number, e := range channel.GetEntries() {
		numberOf[e.GetBundle()] = number
	}

	fmt.Fprint(w, syntax.header)
	for number, e := range channel.GetEntries() {
		fmt.Fprintf(w, syntax.node, number, describe.VersionName(e))
		if next := e.GetNext(); next != nil {
			fmt.Fprintf(w, syntax.edge, number, numberOf[next.GetBundle()], describe.EdgeName(next.GetEdge()))
		}
	}
	_, err := fmt.Fprint(w, syntax.footer)
	return err
}
