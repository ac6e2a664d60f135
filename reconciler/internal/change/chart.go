package change

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A chart's templates run once for each change of the chart or of its values. Their output is stored with the
// bundle, and every other revision starts from that. So a patch or a repair never generates another password.

func blocked(format string, args ...any) error {
	return &install.BlockedError{Reasons: []string{fmt.Sprintf(format, args...)}}
}

// startRelease gives a revision of a chart the release that follows the one in force. previous may be nil.
func startRelease(next, previous *revision.Revision) {
	next.Chart = revision.Chart{ReleaseName: releaseNameOf(next), Release: 1}
	if previous == nil || previous.Chart.ReleaseName == "" {
		next.Begin(install.OnInstall)
		return
	}
	next.Chart.Release = previous.Chart.Release + 1
	next.Chart.Imported = previous.Chart.Imported
	if previous.Chart.Unfinished() == install.OnInstall {
		next.Begin(install.OnInstall)
		return
	}
	next.Begin(install.OnUpgrade)
}

func releaseNameOf(r *revision.Revision) string {
	if r.Settings.Chart == nil {
		return r.Owner.Package
	}
	return cmp.Or(r.Settings.Chart.ReleaseName, r.Owner.Package)
}

// checkChartSettings fails if a revision's settings do not suit its bundle, or the release that runs.
func checkChartSettings(next, previous *revision.Revision, b *catalog.Bundle) error {
	if b.Chart() == nil && next.Settings.Chart != nil {
		return blocked("%s is no chart, so spec.chart would have no effect; remove that", b.Name)
	}
	if b.Chart() == nil {
		return nil
	}
	name := releaseNameOf(next)
	if err := chart.CheckReleaseName(name); err != nil {
		return blocked("%v; set spec.chart.releaseName", err)
	}
	if previous != nil && previous.Chart.ReleaseName != "" && previous.Chart.ReleaseName != name {
		return blocked("its release is named %s, and another name would replace every object; "+
			"set spec.chart.releaseName to that, or uninstall it first", previous.Chart.ReleaseName)
	}
	return nil
}

// withOutput returns a chart's bundle with what its templates give for the input's revision, unless it has
// that already, and what they have looked up. Any other bundle is returned as it is.
func (p Planner) withOutput(
	ctx context.Context, input plan.Input, b *catalog.Bundle,
) (*catalog.Bundle, []chart.Query, error) {
	next := input.Next
	if err := checkChartSettings(next, input.Previous, b); err != nil {
		return nil, nil, err
	}
	if b.Chart() == nil || chart.HasOutput(b) {
		return b, nil, nil
	}

	reader, err := p.readerFor(next)
	if err != nil {
		return nil, nil, err
	}
	release, err := p.releaseFor(ctx, reader, input, b)
	if err != nil {
		return nil, nil, err
	}
	next.Chart.ValuesDigest = kube.Hash(release.Values)
	var output *chart.Output
	// Only an upgrade is meant to generate anything anew. A revision that is rebuilt keeps its release.
	isUpgrade := next.Chart.Event == install.OnUpgrade && next.Chart.Release != input.Previous.Chart.Release
	if isUpgrade || release.Manifest != "" {
		output, err = p.Templates.run(ctx, b, release)
	} else {
		output, err = p.runWithoutRecord(ctx, reader, next, b, release)
	}
	if err != nil {
		return nil, nil, reader.hideIn(err)
	}
	if release.Manifest != "" {
		output.Notes = next.Chart.Notes
	}
	output.Notes = kube.Hide(output.Notes, reader.secrets)
	rendered, err := chart.WithOutput(b, output)
	return rendered, output.Lookups, err
}

// releaseFor returns what to render a chart for, as the cluster is now.
func (p Planner) releaseFor(
	ctx context.Context, reader *reader, input plan.Input, b *catalog.Bundle,
) (chart.Release, error) {
	next := input.Next
	release := releaseOf(next)
	if input.Adopt && input.Previous == nil {
		helms, err := reader.helmRelease(ctx, release.Name)
		if err != nil {
			return chart.Release{}, err
		}
		if helms != nil {
			return importRelease(next, b, helms)
		}
	}

	var err error
	release.Values, err = reader.values(ctx, next.Settings.Chart)
	if err != nil {
		return chart.Release{}, err
	}
	release.Lookup = reader.lookup
	release.KubeVersion, release.APIs, err = p.capabilities()
	release.HasAllAPIs = true
	return release, err
}

func releaseOf(r *revision.Revision) chart.Release {
	return chart.Release{
		Name:      r.Chart.ReleaseName,
		Namespace: r.Owner.Namespace,
		Revision:  r.Chart.Release,
		IsUpgrade: r.Chart.Event != install.OnInstall,
	}
}

// importRelease makes a first revision the release that Helm runs, as that rendered it. No hook runs.
// If the request has other values, the next revision brings those.
func importRelease(next *revision.Revision, b *catalog.Bundle, helms *chart.Installed) (chart.Release, error) {
	own, err := chart.FromBundle(b)
	if err != nil {
		return chart.Release{}, err
	}
	if helms.ChartName != own.Name || helms.ChartVersion != own.Version {
		return chart.Release{}, blocked("the Helm release %s runs %s %s, and not %s %s; "+
			"subscribe to that version first, as chandler import does",
			helms.Name, helms.ChartName, helms.ChartVersion, own.Name, own.Version)
	}
	next.Reason = "it is taken over from Helm"
	next.Chart.Release = helms.Revision
	next.Chart.Imported = true
	next.Chart.Notes = helms.Notes
	next.Begin("")

	release := releaseOf(next)
	release.Manifest = helms.Manifest
	release.Values, err = chart.MergeValues(helms.Values)
	return release, err
}

// capabilities returns the cluster's version and its APIs, with those that dependencies are about to bring.
func (p Planner) capabilities() (version string, apis []string, err error) {
	server, err := p.Cluster.Discovery.ServerVersion()
	if err != nil {
		return "", nil, fmt.Errorf("cannot read the cluster's version: %w", err)
	}
	_, groups, err := p.Cluster.Discovery.ServerGroupsAndResources()
	// One broken aggregated API must not stop everything.
	if err != nil && !discovery.IsGroupDiscoveryFailedError(err) {
		return "", nil, fmt.Errorf("cannot list the cluster's APIs: %w", err)
	}
	for _, group := range groups {
		apis = append(apis, group.GroupVersion)
		for _, resource := range group.APIResources {
			apis = append(apis, group.GroupVersion+"/"+resource.Kind)
		}
	}
	return server.GitVersion, append(apis, APIsOf(p.appliedFirst)...), nil
}

// APIsOf returns those that the CRDs among some objects define, as a chart asks for them.
func APIsOf(objects []*unstructured.Unstructured) []string {
	var apis []string
	for _, o := range objects {
		if o.GetKind() == kube.CRD {
			// What came from JSON marshals.
			definition, _ := o.MarshalJSON()
			apis = append(apis, chart.APINames(chart.DefinedAPIs(definition)...)...)
		}
	}
	return apis
}

// haveValuesChanged reports whether some settings give a chart other values than it was rendered with.
func (p Planner) haveValuesChanged(
	ctx context.Context, r *revision.Revision, settings revision.Settings,
) (bool, error) {
	if r.Chart.ReleaseName == "" {
		return false, nil
	}
	reader, err := p.readerFor(&revision.Revision{Owner: r.Owner, Settings: settings})
	if err != nil {
		return false, err
	}
	values, err := reader.values(ctx, settings.Chart)
	if err != nil {
		return false, err
	}
	return kube.Hash(values) != r.Chart.ValuesDigest, nil
}

// checkServed fails for a chart with an object of a kind that the cluster lacks. Only a bundle's are optional.
func checkServed(b *catalog.Bundle, skipped []schema.GroupVersionKind) error {
	if b.Chart() == nil || len(skipped) == 0 {
		return nil
	}
	return blocked("the chart has a %s, and the cluster does not serve %s; install what provides that, "+
		"or turn it off in spec.chart.values", skipped[0].Kind, skipped[0].GroupVersion())
}

// lookupNote tells what a chart has read from the cluster.
func lookupNote(lookups []chart.Query) []string {
	if len(lookups) == 0 {
		return nil
	}
	var phrases []string
	for _, query := range lookups {
		phrases = append(phrases, query.String())
	}
	return []string{"the chart looks up " + strings.Join(phrases, ", ")}
}
