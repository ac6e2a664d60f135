package manual

import (
	"slices"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/reference"
)

// A metric is read from the source, since a registry lists only those that have a sample.
type metric struct {
	name, kind, help string
	labels           []string
}

func TestReferenceOfMetrics(t *testing.T) {
	page := reference.NewPage("Metrics", "each metric's help in the code")
	page.Paragraph("Both programs also have the usual metrics of Go and of the process.",
		"[Monitoring](../monitoring.md) has the alerts and the dashboard.")

	page.Paragraph("## The controller")
	page.Paragraph("Only the leader has the metrics of Subscriptions and CatalogSources.",
		"A ClusterExtension or a ClusterCatalog has the same ones, with no `namespace`.")
	describeMetrics(t, page, "reconciler")

	page.Paragraph("## The catalog server")
	page.Paragraph("`chandler serve` has these at `/metrics`, on the address of `--http`.")
	describeMetrics(t, page, "cmd/chandler")

	checkPage(t, page, "metrics.md")
}

func describeMetrics(t *testing.T, page *reference.Page, dir string) {
	var metrics []metric
	for _, c := range callsIn(parseProduct(t, dir)...) {
		// Each constructor takes a name, then its help, and then its labels.
		texts := stringsIn(c.Args...)
		if !strings.HasPrefix(c.name, "New") || len(texts) == 0 || !strings.HasPrefix(texts[0], "chandler_") {
			continue
		}
		if len(texts) == 1 {
			t.Fatalf("the metric %s has no help", texts[0])
		}
		metrics = append(metrics, metric{
			name:   texts[0],
			kind:   kindOfMetric(c.name, texts[0]),
			help:   texts[1],
			labels: texts[2:],
		})
	}
	slices.SortFunc(metrics, func(a, b metric) int { return strings.Compare(a.name, b.name) })

	page.Table("Metric", "Type", "Labels", "Meaning")
	for _, m := range metrics {
		page.Row(reference.Code(m.name), m.kind, reference.Code(m.labels...), reference.Plain(m.help))
	}
}

func kindOfMetric(constructor, name string) string {
	switch {
	case strings.Contains(constructor, "Histogram"):
		return "histogram"
	case strings.HasSuffix(name, "_total"):
		return "counter"
	default:
		return "gauge"
	}
}
