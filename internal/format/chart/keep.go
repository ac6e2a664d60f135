package chart

import (
	"encoding/json"
	"slices"
)

// KeepGenerated gives one of the objects the values that a running one has, wherever its own are generated.
// running is as the API server has it. A Secret's may have its data repeated as stringData.
func (o *Output) KeepGenerated(index int, running map[string]any) error {
	var rendered any
	if err := json.Unmarshal(o.Objects[index], &rendered); err != nil {
		return err
	}
	data, err := json.Marshal(o.keep(rendered, running))
	if err != nil {
		return err
	}
	o.Objects[index] = data
	return nil
}

// keep returns what is to stand in the place of a rendered JSON value.
func (o *Output) keep(rendered, running any) any {
	switch rendered := rendered.(type) {
	case map[string]any:
		members, _ := running.(map[string]any)
		for key := range rendered {
			rendered[key] = o.keep(rendered[key], members[key])
		}
	case []any:
		items, _ := running.([]any)
		for i := range min(len(rendered), len(items)) {
			rendered[i] = o.keep(rendered[i], items[i])
		}
	case string:
		if text, isText := running.(string); isText && slices.Contains(o.Generated, rendered) {
			// It is as secret as the one that it stands in for.
			o.Generated = append(o.Generated, text)
			return text
		}
	}
	return rendered
}
