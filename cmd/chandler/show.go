package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

func showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show PACKAGE[/CHANNEL][@VERSION]",
		Short: "Show what a package is, and what it would do to a cluster",
		Args:  cobra.ExactArgs(1),
	}
	flags := addBrowseFlags(command)
	format := addOutputFlag(command, "text", "json")
	command.ValidArgsFunction = flags.completePackages

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[0])
		if err != nil {
			return err
		}
		return flags.browse(command, func(service catalogv1.CatalogServiceClient) error {
			p, err := service.GetPackage(command.Context(), &catalogv1.GetPackageRequest{Package: selector.Package})
			if err != nil {
				return err
			}
			b, err := selectBundle(command.Context(), service, selector)
			if err != nil {
				return err
			}

			if format.name == "json" {
				return printMessage(command.OutOrStdout(), b)
			}
			printBundle(command.OutOrStdout(), p, b)
			return nil
		})
	}
	return command
}

func selectChannel(
	ctx context.Context, service catalogv1.CatalogServiceClient, selector catalog.Selector,
) (*catalogv1.Channel, error) {
	return service.GetChannel(ctx, &catalogv1.GetChannelRequest{Package: selector.Package, Channel: selector.Channel})
}

// selectBundle returns the version that a selector names, or else the head of its channel.
func selectBundle(
	ctx context.Context, service catalogv1.CatalogServiceClient, selector catalog.Selector,
) (*catalogv1.Bundle, error) {
	channel, err := selectChannel(ctx, service, selector)
	if err != nil {
		return nil, err
	}
	return service.GetBundle(ctx, &catalogv1.GetBundleRequest{
		Package: selector.Package,
		Bundle:  cmp.Or(selector.Versions, channel.GetHead()),
	})
}

func printBundle(w io.Writer, p *catalogv1.Package, b *catalogv1.Bundle) {
	title := fmt.Sprintf("%s (%s %s)", b.GetDisplayName(), p.GetName(), b.GetVersion())
	printIndented(w, "", title, b.GetSynopsis())

	printSection(w, "Deprecated", p.GetSummary().GetDeprecation(), b.GetDeprecation())
	printSection(w, "Channels", channelLines(p)...)
	printSection(w, "Provides", wire.Map(b.GetProvidedApis(), apiLine)...)
	printSection(w, "Needs", wire.Map(b.GetRequirements(), (*catalogv1.Requirement).GetText)...)
	for _, permission := range b.GetPermissions() {
		printSection(w, permissionTitle(permission), wire.Map(permission.GetRules(), ruleLine)...)
	}
	printSection(w, "Webhooks", wire.Map(b.GetWebhooks(), webhookLine)...)
	for _, class := range b.GetRuntimeClasses() {
		printRuntimeClass(w, class)
	}
	printScheduler(w, b.GetScheduler())
	printChart(w, b.GetChart())

	images := append([]string{b.GetImage()}, b.GetRelatedImages()...)
	printSection(w, "Images", images...)
}

// printChart prints nothing for a bundle that is none.
func printChart(w io.Writer, chart *catalogv1.Chart) {
	printSection(w, "Application", chart.GetAppVersion())
	printSection(w, "Kubernetes", chart.GetKubeVersion())
	printSection(w, "Licence", chart.GetLicense())
	title := "Changes"
	if chart.GetHasSecurityUpdates() {
		title = "Changes, with security updates"
	}
	printSection(w, title, chart.GetChanges()...)
	printSection(w, "Values that the catalog sets", strings.Split(chart.GetCatalogValues(), "\n")...)
}

// printSection leaves out empty lines, and the title too if all are empty.
func printSection(w io.Writer, title string, lines ...string) {
	hasContent := slices.ContainsFunc(lines, func(line string) bool { return line != "" })
	if !hasContent {
		return
	}
	printIndented(w, "", "\n"+title+":")
	printIndented(w, "  ", lines...)
}

func channelLines(p *catalogv1.Package) []string {
	return wire.Map(p.GetChannels(), func(c *catalogv1.ChannelSummary) string {
		name := c.GetName()
		if name == p.GetSummary().GetDefaultChannel() {
			name += " (default)"
		}
		return name + " leads to " + c.GetHeadVersion()
	})
}

func apiLine(api *catalogv1.ProvidedApi) string {
	return fmt.Sprintf("%s (%s %s)", api.GetKind(), api.GetGroup(), strings.Join(api.GetVersions(), ", "))
}

func permissionTitle(p *catalogv1.Permission) string {
	who := cmp.Or(p.GetServiceAccount(), "holders of "+p.GetRole())
	where := "in the namespaces that it watches"
	if p.GetClusterWide() {
		where = "across the cluster"
	}
	return fmt.Sprintf("Access for %s, %s", who, where)
}

func ruleLine(r *catalogv1.Rule) string {
	resources := slices.Concat(r.GetResources(), r.GetNonResourceUrls())
	line := strings.Join(r.GetVerbs(), ", ") + " on " + strings.Join(resources, ", ")
	if r.GetCaution() != "" {
		line += "  ! " + r.GetCaution()
	}
	return line
}

func webhookLine(w *catalogv1.Webhook) string {
	return w.GetType() + " on " + strings.Join(w.GetResources(), ", ")
}

func printRuntimeClass(w io.Writer, class *catalogv1.RuntimeClass) {
	lines := []string{
		"handler " + class.GetHandler(),
		pairsLine("on nodes with", class.GetNodeSelector()),
		pairsLine("overhead", class.GetOverhead()),
	}
	for _, toleration := range class.GetTolerations() {
		lines = append(lines, "tolerates "+toleration)
	}
	printSection(w, "Runtime class "+class.GetName(), lines...)

	for _, setting := range class.GetNodeSettings() {
		title := fmt.Sprintf("For %s on %s, in %s",
			class.GetRuntime(), setting.GetContainerRuntime(), setting.GetPath())
		printSection(w, title, setting.GetContent())
	}
}

// pairsLine returns a label followed by each KEY=VALUE, or nothing if there are none.
func pairsLine(label string, values map[string]string) string {
	if len(values) == 0 {
		return ""
	}
	words := []string{label}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		words = append(words, key+"="+values[key])
	}
	return strings.Join(words, " ")
}

func printScheduler(w io.Writer, scheduler *catalogv1.Scheduler) {
	image := cmp.Or(scheduler.GetImage(), "the official one, at the cluster's version")
	for _, profile := range scheduler.GetProfiles() {
		lines := []string{"image: " + image}
		for _, plugin := range profile.GetEnabledPlugins() {
			lines = append(lines, "turns on "+plugin)
		}
		for _, plugin := range profile.GetDisabledPlugins() {
			lines = append(lines, "turns off "+plugin)
		}
		for _, arguments := range profile.GetPluginArguments() {
			indented := "  " + strings.ReplaceAll(strings.TrimSpace(arguments.GetYaml()), "\n", "\n  ")
			lines = append(lines, arguments.GetPlugin()+":", indented)
		}
		printSection(w, "Scheduler "+profile.GetName(), lines...)
	}
}
