package yamledit_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
	"github.com/chandler-dev/chandler/internal/must"
)

var update = flag.Bool("update", false, "rewrite the results in testdata")

func read(text string) []byte {
	return must.Get(catalog.CanonicalJSON(must.Get(yamldoc.Parse("text", []byte(text)))[0].JSON))
}

// edited changes the first document of a text to say what another does.
func edited(t *testing.T, text, want string) string {
	t.Helper()
	f := must.Get(yamledit.Open("text", []byte(text)))
	if err := f.Change(0, read(text), read(want)); err != nil {
		t.Fatal(err)
	}
	result := string(f.Bytes())
	documents, err := yamldoc.Parse("result", []byte(result))
	if err != nil || string(must.Get(catalog.CanonicalJSON(documents[0].JSON))) != string(read(want)) {
		t.Fatalf("this:\n%s\nwas to say\n%s\nand became:\n%s\n%v", text, read(want), result, err)
	}
	return result
}

// Each case of the archive has three files: the text, what it should say, and the result.
func TestChange(t *testing.T) {
	const path = "testdata/change.txtar"
	archive := must.Get(txtar.ParseFile(path))
	for i := 0; i < len(archive.Files); i += 3 {
		text, want, result := archive.Files[i], archive.Files[i+1], &archive.Files[i+2]
		t.Run(text.Name, func(t *testing.T) {
			got := edited(t, string(text.Data), string(want.Data))
			if *update {
				result.Data = []byte(got)
			}
			if difference := cmp.Diff(string(result.Data), got); difference != "" {
				t.Errorf("-want +got:\n%s", difference)
			}

			windows := strings.NewReplacer("\n", "\r\n")
			if crlf := edited(t, windows.Replace(string(text.Data)), string(want.Data)); crlf != windows.Replace(got) {
				t.Errorf("with CRLF, got %q", crlf)
			}
			edited(t, strings.TrimSuffix(string(text.Data), "\n"), string(want.Data))
		})
	}
	if *update {
		must.Do(os.WriteFile(path, txtar.Format(archive), 0o644))
	}
}

func TestWhatTheCallerDoesNotKnowStays(t *testing.T) {
	f := must.Get(yamledit.Open("text", []byte("Name: 4.10 # the channel\nowner: us\nlist: [b, a]\n")))
	must.Do(f.Change(0, []byte(`{"name":"4.10","list":["a","b"]}`), []byte(`{"name":"4.10","list":["a","b","c"]}`)))
	if got := string(f.Bytes()); got != "Name: \"4.10\" # the channel\nowner: us\nlist: [b, c, a]\n" {
		t.Errorf("got %q", got)
	}
}

func TestDocuments(t *testing.T) {
	cases := []struct{ text, want string }{
		{
			text: "# The file.\nname: a\n---\n# About b.\nname: b\n# About c.\n---\nname: c\n",
			want: "# The file.\nname: a\n---\nname: new\n# About c.\n---\nname: c\n",
		},
		{text: "{\"name\":\"a\"}\n{\"name\":\"b\"}\n", want: "{\"name\":\"a\"}\n{\"name\":\"new\"}\n"},
		{text: "{\n\t\"name\": \"a\"\n}\n{}", want: "{\n\t\"name\": \"a\"\n}\n{\n\t\"name\": \"new\"\n}\n"},
	}
	for _, c := range cases {
		f := must.Get(yamledit.Open("text", []byte(c.text)))
		f.Remove(1)
		must.Do(f.InsertAfter(0, []byte(`{"name":"new"}`)))
		if got := string(f.Bytes()); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

var awkwardTexts = []string{
	"a", "b", "two words", "yes", "1.10", "", "null", "# no comment", "a: b", "it's", `"quoted"`, "[x], {y}", "größe",
	"two\nlines", "ends\n", "ends twice\n\n", " begins", "a\n\n# b\n---\n", "-", "*", "\u2028",
	strings.Repeat("long ", 40) + "line",
}

// randomValue returns any JSON, which has no type of its own.
func randomValue(random *rand.Rand, depth int) any {
	switch choice := random.IntN(3 + 2*depth); {
	case choice == 0:
		return []any{nil, true, 7}[random.IntN(3)]
	case choice < 3:
		return awkwardTexts[random.IntN(len(awkwardTexts))]
	case choice%2 == 0:
		return randomObject(random, depth-1)
	}
	items := []any{}
	for range random.IntN(4) {
		items = append(items, randomValue(random, depth-1))
	}
	return items
}

func randomObject(random *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range 1 + random.IntN(4) {
		object[[]string{"name", "a", "b", "z"}[random.IntN(4)]] = randomValue(random, depth)
	}
	return object
}

// mutated returns a value with some parts replaced, dropped or added.
func mutated(random *rand.Rand, value any) any {
	switch value := value.(type) {
	case map[string]any:
		object := map[string]any{}
		for _, key := range []string{"name", "a", "b", "z"} {
			if child, ok := value[key]; ok && random.IntN(5) > 0 {
				object[key] = mutated(random, child)
			} else if random.IntN(4) == 0 {
				object[key] = randomValue(random, 1)
			}
		}
		return object
	case []any:
		items := []any{}
		for _, item := range value {
			if random.IntN(4) > 0 {
				items = append(items, mutated(random, item))
			}
			if random.IntN(4) == 0 {
				items = append(items, randomValue(random, 1))
			}
		}
		return items
	}
	if random.IntN(4) == 0 {
		return randomValue(random, 1)
	}
	return value
}

func TestRandomChanges(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		before := randomObject(random, 3)
		want := string(must.Get(json.Marshal(mutated(random, before))))
		compact := must.Get(json.Marshal(before))
		indented := must.Get(json.MarshalIndent(before, "", "  "))
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			for _, text := range []string{
				string(compact),
				string(indented),
				"---\n" + string(indented),
				"# YAML.\n" + string(compact),
				string(must.Get(yaml.JSONToYAML(compact))),
			} {
				edited(t, text, want)
				if same := edited(t, text, text); same != text {
					t.Errorf("with no change, %q became %q", text, same)
				}
			}
		})
	}
}
