package indexbuilder

import (
	"encoding/json"
	"reflect"
	"slices"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/must"
)

// An objectState is an object of a settings file, in two parts: what a mirror may change, and the rest.
type objectState struct {
	settings settingsSpec
	rest     map[string]any
}

func stateOf(d *yamldoc.Document) objectState {
	var state objectState
	// Somebody else's document may have any shape, and then has no settings.
	state.settings, _, _ = yamldoc.Decode[settingsSpec](d, yamldoc.IgnoreUnknown)
	_ = json.Unmarshal(d.JSON, &state.rest)

	spec, _ := state.rest["spec"].(map[string]any)
	for _, key := range []string{"image", "source", "imageDigestMirrors", "imageTagMirrors"} {
		delete(spec, key)
	}
	if len(spec) == 0 {
		delete(state.rest, "spec")
	}
	return state
}

// readsBackAs reports whether an edited file holds just the expected objects. An anchor can carry an edit elsewhere.
func readsBackAs(file string, edited []byte, expected []objectState) bool {
	documents, err := yamldoc.Parse(file, edited)
	if err != nil {
		return false
	}
	return slices.EqualFunc(documents, expected, func(d *yamldoc.Document, want objectState) bool {
		got := stateOf(d)
		// As JSON, an empty list and a missing one are the same.
		sameSettings := slices.Equal(must.Get(json.Marshal(got.settings)), must.Get(json.Marshal(want.settings)))
		return sameSettings && reflect.DeepEqual(got.rest, want.rest)
	})
}
