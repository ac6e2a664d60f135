package indexbuilder

import (
	"context"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/imageset"
)

func (m *mirror) addCharts(_ context.Context, _ string, helm imageset.Helm) error {
	if len(helm.Repositories)+len(helm.Local) > 0 {
		m.report(catalog.Finding{Severity: catalog.Warning, Fault: "helm is not supported, and is passed over"})
	}
	return nil
}
