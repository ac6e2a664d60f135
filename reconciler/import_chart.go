package reconciler

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
)

// planChartImport is [Cluster.PlanImport] for a chart, whose version and values are in Helm's own record.
func (c *Cluster) planChartImport(
	ctx context.Context, sub v1alpha1.Subscription, catalogs []install.Catalog, source install.Catalog,
) (*Declared, Preview, error) {
	p := source.Snapshot.Catalog.Package(sub.Spec.Package)
	release, err := c.findRelease(ctx, sub.Namespace, source, p)
	if err != nil {
		return nil, Preview{}, err
	}
	version := strings.TrimPrefix(release.ChartVersion, "v")
	b := p.Bundle(p.Name + ".v" + version)
	if b == nil {
		return nil, Preview{}, fmt.Errorf("the Helm release %s runs version %s, which the catalog %s lacks; "+
			"add that to it, or upgrade with Helm first", release.Name, version, source.Name)
	}

	sub.Spec.Version = version
	sub.Spec.Channel = channelOf(p, b)
	sub.Spec.Chart = &v1alpha1.Chart{ReleaseName: release.Name}
	notes := []string{fmt.Sprintf("Helm's record stays, and helm uninstall would delete what runs; afterwards, run: "+
		"kubectl delete secrets -n %s -l owner=helm,name=%s", sub.Namespace, release.Name)}
	if values := string(release.Values); values != "" && values != "null" && values != "{}" {
		sub.Spec.Chart.Values = &runtime.RawExtension{Raw: release.Values}
		notes = append(notes, "its values are now in the Subscription; move any secret among them to valuesFrom")
	}
	if bytes.Contains(release.Values, []byte(":null")) {
		notes = append(notes, "its values have a null, which kubectl apply drops; use chandler apply, or --server-side")
	}
	t, err := c.tryImport(ctx, sub, catalogs)
	if err != nil {
		return nil, Preview{}, err
	}
	t.preview.addNotes(olmv0.OwnerOf(&sub), notes)
	return t.declared, t.preview, nil
}

// findRelease returns the only one of a package's chart that Helm has deployed in a namespace.
func (c *Cluster) findRelease(
	ctx context.Context, namespace string, source install.Catalog, p *catalog.Package,
) (chart.Installed, error) {
	// The package may have another name than its chart.
	head, err := c.fetcher.Fetch(ctx, source, install.ContentOf(source, p.Head()))
	if err != nil {
		return chart.Installed{}, err
	}
	own, err := chart.FromBundle(head)
	if err != nil {
		return chart.Installed{}, err
	}
	releases, err := change.HelmReleases(ctx, c.cluster, namespace, "")
	if err != nil {
		return chart.Installed{}, err
	}
	releases = slices.DeleteFunc(releases, func(r chart.Installed) bool { return r.ChartName != own.Name })

	switch len(releases) {
	case 0:
		return chart.Installed{}, fmt.Errorf("no release of the chart %s is deployed in namespace %s; choose another "+
			"with -n or, for objects from helm template, write a Subscription with spec.adopt", own.Name, namespace)
	case 1:
		return releases[0], nil
	default:
		return chart.Installed{}, fmt.Errorf("the chart %s has several releases in %s, such as %s and %s, and a "+
			"namespace takes one install of a package; for one of them, write a Subscription with spec.adopt and "+
			"spec.chart", own.Name, namespace, releases[0].Name, releases[1].Name)
	}
}
