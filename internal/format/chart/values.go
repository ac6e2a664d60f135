package chart

import (
	"bytes"
	"encoding/json"
	"errors"

	"helm.sh/helm/v4/pkg/chart/v2/loader"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

var errNoMapping = errors.New("values have to be a mapping, as in values.yaml")

// ReadValues returns a file of values as JSON. A scalar means what it means to Helm, so 1.10 is a number.
func ReadValues(data []byte) (json.RawMessage, error) {
	text, err := yamldoc.ToUTF8("values.yaml", data)
	if err != nil {
		return nil, err
	}
	values, err := loader.LoadValues(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	return json.Marshal(values)
}

// MergeValues lays each JSON object over those before it, as Helm does with files. Equal values give equal bytes.
func MergeValues(layers ...json.RawMessage) (json.RawMessage, error) {
	merged := map[string]any{}
	for _, layer := range layers {
		values, err := decodeValues(layer)
		if err != nil {
			return nil, err
		}
		merged = loader.MergeMaps(merged, values)
	}
	return json.Marshal(merged)
}

func decodeValues(data json.RawMessage) (map[string]any, error) {
	values := map[string]any{}
	if len(data) == 0 || string(data) == "null" {
		return values, nil
	}
	if err := json.Unmarshal(data, &values); err != nil {
		return nil, errNoMapping
	}
	return values, nil
}
