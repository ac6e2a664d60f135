//go:build corpus

package corpus

import (
	"slices"
	"testing"
	"time"

	upstream "github.com/operator-framework/operator-registry/pkg/client"

	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/servertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

func TestServerAgreesWithUpstream(t *testing.T) {
	_, ours := fixture.Serve(t, fixture.PublishedDB(t))
	apis := 10
	if fixture.Full() {
		apis = 500
	}
	servertest.Compare(t, fixture.Must(sqlite.Read(t.Context(), fixture.PublishedDB(t))), ours, servertest.UpstreamDir(t, fixture.PublishedFBC(t)).Address, apis)
}

func TestUpstreamsClient(t *testing.T) {
	_, address := fixture.Serve(t, fixture.PublishedDB(t))
	c := fixture.Must(upstream.NewClient(address))
	defer c.Close()
	bundles, entries := fixture.Must(c.ListBundles(t.Context())), 0
	for bundles.Next() != nil {
		entries++
	}
	head := fixture.Must(c.GetBundleInPackageChannel(t.Context(), "prometheus", "beta"))
	if !fixture.Must(c.HealthCheck(t.Context(), time.Second)) || bundles.Error() != nil || entries < 9000 || head.GetCsvName() != "prometheusoperator.v0.70.0" {
		t.Errorf("listed %d entries (%v), and fetched %s", entries, bundles.Error(), head.GetCsvName())
	}
}

func TestSearchRanksByWhatAPackageIs(t *testing.T) {
	_, address := fixture.Serve(t, fixture.InlineDB(t))
	c := fixture.Must(client.Dial(address))
	defer c.Close()
	var found []string
	for summary, err := range c.Search(t.Context(), "postgres") {
		found = append(found, fixture.Must(summary, err).GetName())
	}
	rank := func(name string) int { return slices.Index(found, name) }
	if min(rank("cloudnative-pg"), rank("stackgres")) < 0 || max(rank("cloudnative-pg"), rank("stackgres")) > min(rank("wildfly"), rank("temporal-operator")) {
		t.Error(found)
	}
}
