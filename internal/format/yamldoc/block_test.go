package yamldoc

import (
	"bytes"
	"testing"
)

var blockSamples = []string{
	"---\na:\n  b: 1 # one\n  c:\n  - x\n  - y: z\n    w:\n  - - 1\n    - -2\nd: {}\ne: []\n---\n- a\n-\n  b: no\n",
	"a: one\n  two\n\n  three\nb: 'it''s\n  folded  \n\n  '\nc: \"x\\n\\\n   \\ y\" # z\n",
	"a: |\n  one\n\n    two\n   \n  # three\n\nb: >-\n\n  one\n  two\n\n  three\n    four\n  five\n# end\nc: |-\n",
	"z: 1.10\n\"y\":\n  one\n  two\n'on': |2\n    x\n  y\nb: |+\n  x\n\n" +
		"z:\n- 'k': 1\n  a: 2\n- >1-\n  x\non:\n  \"q\"\n",
}

func TestBlockParserTakesGeneratedStyle(t *testing.T) {
	for _, sample := range blockSamples {
		if _, ok := new(Parser).parseQuickly("f", []byte(sample)); !ok {
			t.Errorf("gave up on %q", sample)
		}
	}
}

func FuzzBlockParser(f *testing.F) {
	for _, sample := range blockSamples {
		f.Add(sample)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, ok := new(Parser).parseQuickly("f", []byte(text))
		if !ok {
			return
		}
		want, err := new(Parser).parseFully("f", []byte(text))
		if err != nil || len(got) != len(want) {
			t.Fatalf("got %d documents, but the library has %d and %v", len(got), len(want), err)
		}
		for i := range got {
			if !isSame(got[i], want[i]) {
				t.Fatalf("got %s %v\nwant %s %v", got[i].JSON, got[i].marks, want[i].JSON, want[i].marks)
			}
		}
	})
}

// isSame reports whether two documents have the same JSON, and say the same of where each byte came from.
func isSame(a, b *Document) bool {
	if !bytes.Equal(a.JSON, b.JSON) || a.Start != b.Start {
		return false
	}
	for offset := range a.JSON {
		isDigit := a.JSON[offset] >= '0' && a.JSON[offset] <= '9'
		sameText := !isDigit || a.textAt(offset, a.JSON[offset:]) == b.textAt(offset, b.JSON[offset:])
		if a.positionAt(offset) != b.positionAt(offset) || !sameText {
			return false
		}
	}
	return true
}
