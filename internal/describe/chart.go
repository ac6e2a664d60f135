package describe

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamlout"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// storedChart is the part of a chart's manifest that is shown. Reading no more keeps Helm out of a server.
type storedChart struct {
	Spec struct {
		Values           json.RawMessage
		Defaults, Schema string
	}
}

// chart returns nil for a bundle that is none.
func chart(b *catalog.Bundle, csv csvFields) *catalogv1.Chart {
	property := b.Chart()
	if property == nil {
		return nil
	}
	described := &catalogv1.Chart{
		AppVersion:         property.AppVersion,
		KubeVersion:        property.KubeVersion,
		License:            csv.Annotations["license"],
		Changes:            distinct(strings.Split(csv.Annotations["changes"], "\n")),
		HasSecurityUpdates: csv.Annotations["securityUpdates"] == "true",
	}
	i := slices.IndexFunc(b.Manifests, func(m catalog.Manifest) bool { return m.Kind == "Chart" })
	if i < 0 {
		return described
	}

	stored := decodeManifest[storedChart](b.Manifests[i]).Spec
	described.DefaultValues = stored.Defaults
	described.ValuesSchema = stored.Schema
	if len(stored.Values) > 0 {
		// It has just been read as JSON.
		text, _ := yamlout.FromJSON(stored.Values)
		described.CatalogValues = string(text)
	}
	return described
}
