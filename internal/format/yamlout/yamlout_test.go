package yamlout_test

import (
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/format/yamlout"
	"github.com/chandler-dev/chandler/internal/must"
)

func TestEveryControlCharacterSurvives(t *testing.T) {
	characters := []rune{0x2028, 0xfeff, 0xfffe, 0xffff}
	for r := range rune(0xa1) {
		characters = append(characters, r)
	}
	for _, r := range characters {
		want := "a" + string(r) + "b"
		text, err := yamlout.Marshal(want)
		if err != nil {
			t.Fatalf("%q: %v", want, err)
		}
		var got string
		must.Do(yaml.Unmarshal(text, &got))
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
