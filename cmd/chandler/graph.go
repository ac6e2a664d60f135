package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

func graphCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "graph PACKAGE[/CHANNEL][@VERSION]", Short: "Show a channel's upgrades, or the path from one version", Args: cobra.ExactArgs(1),
		Example: "  chandler graph prometheus -o dot | dot -Tsvg > prometheus.svg\n  chandler graph prometheus@0.47.0",
	}
	flags, format := addBrowseFlags(command), addOutputFlag(command, "text", "mermaid", "dot", "json")
	command.ValidArgsFunction = flags.completePackages
	command.RunE = func(command *cobra.Command, args []string) error {
		place, err := parsePlace(args[0])
		if err != nil {
			return err
		}
		return flags.browse(command, func(service catalogv1.CatalogServiceClient) error {
			channel, err := service.GetChannel(command.Context(), &catalogv1.GetChannelRequest{Package: place.Package, Channel: place.Channel})
			if err != nil {
				return err
			}
			if place.Versions == "" {
				return printGraph(command.OutOrStdout(), format.name, channel)
			}
			path, err := service.GetUpgradePath(command.Context(), &catalogv1.GetUpgradePathRequest{Package: place.Package, Channel: place.Channel, From: place.Versions})
			switch {
			case err != nil:
				return err
			case format.name == "json":
				return printMessage(command.OutOrStdout(), path)
			case !path.GetReachable():
				return fmt.Errorf("no upgrade in channel %q leads from %s to %s", path.GetChannel(), path.GetFrom(), path.GetTo())
			}
			channel.Entries = []*catalogv1.ChannelEntry{{Bundle: path.GetFrom(), Version: place.Versions, Installable: true}}
			for i, hop := range path.GetHops() {
				channel.Entries[i].Next = hop
				channel.Entries = append(channel.Entries, &catalogv1.ChannelEntry{Bundle: hop.GetBundle(), Version: hop.GetVersion(), Installable: true})
			}
			return printGraph(command.OutOrStdout(), format.name, channel)
		})
	}
	return command
}

// printGraph draws each version's next upgrade. Nodes are numbered and labelled by version, which needs no escaping.
func printGraph(w io.Writer, format string, channel *catalogv1.Channel) error {
	if format == "json" {
		return printMessage(w, channel)
	}
	node := map[string]int{}
	for i, e := range channel.GetEntries() {
		node[e.GetBundle()] = i
	}
	syntax := map[string][4]string{
		"dot":     {"digraph upgrades {\n  rankdir=BT\n", "  v%d [label=%q]\n", "  v%[1]d -> v%[2]d [label=%[3]q]\n", "}\n"},
		"mermaid": {"flowchart BT\n", "  v%d[%q]\n", "  v%[1]d -->|%[3]s| v%[2]d\n", ""},
	}[format]
	var rows table
	fmt.Fprint(w, syntax[0])
	for i, e := range channel.GetEntries() {
		edge, upgrade := describe.EdgeName(e.GetNext().GetEdge()), "no upgrade"
		if e.GetNext() != nil {
			upgrade = fmt.Sprintf("-> %s by %s", e.GetNext().GetVersion(), edge)
		} else if e.GetBundle() == channel.GetHead() {
			upgrade = "the head of " + channel.GetName()
		}
		if format == "text" {
			rows.add(e.GetVersion(), upgrade, strings.TrimSpace(map[bool]string{false: "skipped"}[e.GetInstallable()]+map[bool]string{true: " deprecated"}[e.GetDeprecation() != ""]))
			continue
		}
		if fmt.Fprintf(w, syntax[1], i, e.GetVersion()); e.GetNext() != nil {
			fmt.Fprintf(w, syntax[2], i, node[e.GetNext().GetBundle()], edge)
		}
	}
	rows.print(w, "")
	_, err := fmt.Fprint(w, syntax[3])
	return err
}
