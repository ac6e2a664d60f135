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
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/describe/instructions"
	"github.com/chandler-dev/chandler/internal/format/wire"
	"github.com/chandler-dev/chandler/internal/plain"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// showFlags each ask for one part of a bundle, in place of the overview.
type showFlags struct {
	explain, example, install, since string
	pin                              bool
}

func showCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "show PACKAGE[/CHANNEL][@VERSION]",
		Short: "Show what a package is, and what it would do to a cluster",
		Example: `  chandler show prometheus --example Alertmanager
  chandler show prometheus --explain Alertmanager.spec.storage
  chandler show prometheus --since 0.65.1
  chandler show prometheus@0.65.1 --install olm`,
		Args: cobra.ExactArgs(1),
	}
	flags := addBrowseFlags(command)
	format := addOutputFlag(command, "text", "json")
	command.ValidArgsFunction = flags.completePackages
	var part showFlags
	command.Flags().StringVar(&part.example, "example", "", "print the examples of this `Kind`, or group/Kind")
	command.Flags().StringVar(&part.explain, "explain", "", "list the fields of this `Kind[.field...]`")
	command.Flags().StringVar(&part.since, "since", "", "list what has changed since this `version`")
	command.Flags().StringVar(&part.install, "install", "", "print what installs it with this `installer`: "+installers)
	command.Flags().BoolVar(&part.pin, "pin", false, "with --install, stay at this version even if it is the head")

	command.RunE = func(command *cobra.Command, args []string) error {
		selector, err := parseSelector(args[0])
		if err != nil {
			return err
		}
		if err := part.check(); err != nil {
			return err
		}
		return flags.browse(command, func(service catalogv1.CatalogServiceClient) error {
			s := shower{command: command, service: service, showFlags: part, asJSON: format.name == "json"}
			return s.show(selector)
		})
	}
	return command
}

const installers = "chandler, olm, cluster-extension or command"

func (f showFlags) check() error {
	parts := []string{f.explain, f.example, f.install, f.since}
	given := slices.DeleteFunc(parts, func(value string) bool { return value == "" })
	switch {
	case len(given) > 1:
		return usagef("give only one of --example, --explain, --install and --since")
	case f.pin && f.install == "":
		return usagef("--pin needs --install")
	case f.install != "" && !instructions.IsName(f.install):
		return usagef("--install takes %s", installers)
	default:
		return nil
	}
}

// A shower prints what the flags ask for, from one catalog.
type shower struct {
	showFlags
	command *cobra.Command
	service catalogv1.CatalogServiceClient
	asJSON  bool
}

func (s shower) show(selector catalog.Selector) error {
	ctx := s.command.Context()
	w := s.command.OutOrStdout()
	p, err := s.service.GetPackage(ctx, &catalogv1.GetPackageRequest{Package: selector.Package, Brief: true})
	if err != nil {
		return err
	}
	channel, err := selectChannel(ctx, s.service, selector)
	if err != nil {
		return err
	}
	b, err := s.service.GetBundle(ctx, s.bundleRequest(selector, channel))
	if err != nil {
		return err
	}

	switch {
	case s.since != "":
		return s.showChanges(b, cmp.Or(b.GetChannel(), channel.GetName()))
	case s.install != "":
		return s.showInstructions(b)
	case s.asJSON:
		return printMessage(w, b)
	case s.example != "":
		return s.showExamples(b)
	case s.explain != "":
		return printSchema(w, b)
	}

	route, err := s.service.GetUpgradePath(ctx, &catalogv1.GetUpgradePathRequest{
		Package: p.GetName(),
		Channel: cmp.Or(b.GetChannel(), channel.GetName()),
		From:    b.GetName(),
	})
	if err != nil {
		return err
	}
	printBundle(w, p, b, route)
	return nil
}

// bundleRequest asks for the version that a selector names, or else for the head of its channel.
func (s shower) bundleRequest(selector catalog.Selector, channel *catalogv1.Channel) *catalogv1.GetBundleRequest {
	request := &catalogv1.GetBundleRequest{
		Package: selector.Package,
		Bundle:  cmp.Or(selector.Versions, channel.GetHead()),
		Pinned:  s.pin,
		Explain: s.example,
	}
	// A version of another channel can be looked at, but not installed from this one.
	if selector.Versions == "" || s.install != "" || listsVersion(channel, selector.Versions) {
		request.Channel = selector.Channel
	}
	if s.explain != "" {
		request.Explain, request.FieldPath = splitFieldPath(s.explain)
	}
	return request
}

func listsVersion(channel *catalogv1.Channel, version string) bool {
	return slices.ContainsFunc(channel.GetEntries(), func(e *catalogv1.ChannelEntry) bool {
		return e.GetBundle() == version || e.GetVersion() == strings.TrimPrefix(version, "v")
	})
}

// splitFieldPath reads "Kind.spec.size", where a group and a slash may come first.
func splitFieldPath(text string) (kind string, path []string) {
	startOfKind := strings.Index(text, "/") + 1
	names := strings.Split(text[startOfKind:], ".")
	return text[:startOfKind] + names[0], names[1:]
}

func selectChannel(
	ctx context.Context, service catalogv1.CatalogServiceClient, selector catalog.Selector,
) (*catalogv1.Channel, error) {
	return service.GetChannel(ctx, &catalogv1.GetChannelRequest{Package: selector.Package, Channel: selector.Channel})
}

func printBundle(w io.Writer, p *catalogv1.Package, b *catalogv1.Bundle, route *catalogv1.UpgradePath) {
	title := fmt.Sprintf("%s (%s %s)", b.GetDisplayName(), p.GetName(), describe.VersionName(b))
	printLines(w, "", title, b.GetSynopsis())

	printSection(w, "Deprecated", linesOf(p.GetSummary().GetDeprecation(), b.GetDeprecation())...)
	printSection(w, "What it can do", wire.Map(b.GetRisks(), riskLine)...)
	printSection(w, "Unknown", describe.Unknown(b))
	printSection(w, "Channels", channelLines(p)...)
	printRoute(w, describe.VersionName(b), route)
	printSection(w, "Provides", apiLines(b)...)
	printSection(w, "Needs", wire.Map(b.GetRequirements(), requirementLine)...)
	printSection(w, "Needed by", wire.Map(b.GetDependents(), dependentLine)...)
	for _, permission := range b.GetPermissions() {
		lines := append([]string{permission.GetExplanation()}, wire.Map(permission.GetRules(), ruleLine)...)
		printSection(w, permissionTitle(permission), lines...)
	}
	printSection(w, "Webhooks", linesOf(wire.Map(b.GetWebhooks(), webhookLines)...)...)
	for _, class := range b.GetRuntimeClasses() {
		printRuntimeClass(w, class)
	}
	printSection(w, "Sets up its nodes", describe.NodeSetupFacts(b.GetNodeSetup())...)
	printScheduler(w, b.GetScheduler(), describe.SchedulerImage(b))
	printChart(w, b.GetChart())

	images := b.GetImages()
	if b.GetEvidence() == catalogv1.Evidence_EVIDENCE_UNSPECIFIED {
		// The server is an older one.
		images = append([]string{b.GetImage()}, b.GetRelatedImages()...)
	}
	printSection(w, "Images", images...)
}

func riskLine(risk *catalogv1.Risk) string {
	return fmt.Sprintf("%-8s  %s", describe.SeverityName(risk.GetSeverity()), risk.GetText())
}

// printRoute prints nothing if there is no upgrade to make.
func printRoute(w io.Writer, from string, route *catalogv1.UpgradePath) {
	title := "Upgrades in " + route.GetChannel()
	if !route.GetReachable() {
		printSection(w, title, "none leads from "+from+" to "+route.GetTo())
	}
	hops := wire.Map(route.GetHops(), func(hop *catalogv1.Hop) string { return describe.VersionName(hop) })
	if len(hops) > 0 {
		printSection(w, title, from+" -> "+strings.Join(hops, " -> "))
	}
}

func requirementLine(r *catalogv1.Requirement) string {
	if len(r.GetProviders()) == 0 {
		return r.GetText()
	}
	return r.GetText() + ", from " + strings.Join(wire.Map(r.GetProviders(), relativeName), " or ")
}

func dependentLine(r *catalogv1.Relative) string {
	return relativeName(r) + ", for " + strings.Join(r.GetNeeds(), "; ")
}

func relativeName(r *catalogv1.Relative) string { return r.GetPackage() + " " + r.GetVersion() }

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
	printSection(w, "Values that the catalog sets", linesOf(chart.GetCatalogValues())...)
}

// printSection leaves out empty lines, and the title too if all are empty.
func printSection(w io.Writer, title string, lines ...string) {
	hasContent := slices.ContainsFunc(lines, func(line string) bool { return line != "" })
	if !hasContent {
		return
	}
	printIndented(w, "", "\n"+plain.Line(title)+":")
	printLines(w, "  ", lines...)
}

// linesOf splits texts that are meant to have several lines.
func linesOf(texts ...string) []string { return strings.Split(strings.Join(texts, "\n"), "\n") }

func channelLines(p *catalogv1.Package) []string {
	return wire.Map(p.GetChannels(), func(c *catalogv1.ChannelSummary) string {
		name := c.GetName()
		if name == p.GetSummary().GetDefaultChannel() {
			name += " (default)"
		}
		return name + " leads to " + c.GetHeadVersion()
	})
}

func apiLines(b *catalogv1.Bundle) []string {
	return wire.Map(b.GetProvidedApis(), func(api *catalogv1.ProvidedApi) string {
		line := fmt.Sprintf("%s (%s %s)", api.GetKind(), api.GetGroup(), strings.Join(api.GetVersions(), ", "))
		if examples := describe.ExamplesOf(b, api.GetGroup(), api.GetKind()); len(examples) > 0 {
			line += ", with " + count(len(examples), "example")
		}
		return line
	})
}

func permissionTitle(p *catalogv1.Permission) string {
	// An older server gives neither a holder nor a scope.
	parts := []string{"Access for " + cmp.Or(p.GetHolder(), p.GetServiceAccount(), "nobody yet")}
	if p.GetRole() != "" {
		parts = append(parts, "by the role "+p.GetRole())
	}
	where := "in the namespaces that it watches"
	if p.GetClusterWide() {
		where = "across the cluster"
	}
	return strings.Join(append(parts, cmp.Or(p.GetScope(), where)), ", ")
}

func ruleLine(r *catalogv1.Rule) string {
	line := strings.Join(r.GetVerbs(), ", ") + " on " + describe.Resources(r)
	if len(r.GetApiGroups()) > 0 {
		line += " (" + describe.Groups(r.GetApiGroups()) + ")"
	}
	if r.GetCaution() != "" {
		line += "  ! " + r.GetCaution()
	}
	return line
}

func webhookLines(w *catalogv1.Webhook) string {
	title := w.GetName() + " (" + describe.WebhookType(w) + ")"
	lines := append([]string{title}, describe.WebhookFacts(w)...)
	return strings.Join(wire.Map(lines, plain.Line), "\n  ")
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
		printSection(w, title, linesOf(setting.GetContent())...)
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

func printScheduler(w io.Writer, scheduler *catalogv1.Scheduler, image string) {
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
			lines = append(lines, arguments.GetPlugin()+":")
			lines = append(lines, linesOf(indented)...)
		}
		printSection(w, "Scheduler "+profile.GetName(), lines...)
	}
}
