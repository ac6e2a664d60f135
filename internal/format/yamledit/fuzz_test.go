package yamledit_test

import (
	"bytes"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/format/yamledit"
	"github.com/chandler-dev/chandler/internal/must"
)

// Any text may be edited without a panic, and keeps every byte if it is to say what it says already.
func FuzzChange(f *testing.F) {
	cases := must.Get(txtar.ParseFile("testdata/change.txtar")).Files
	for i := 0; i < len(cases); i += 3 {
		f.Add(cases[i].Data, read(string(cases[i+1].Data)))
	}
	f.Fuzz(func(t *testing.T, text, want []byte) {
		file, err := yamledit.Open("text", text)
		if err != nil {
			return
		}
		for i, d := range file.Documents {
			if err := file.Change(i, d.JSON, d.JSON); err != nil {
				return
			}
		}
		if got := file.Bytes(); !bytes.Equal(got, must.Get(yamldoc.ToUTF8("text", text))) {
			t.Fatalf("with no change, %q became %q", text, got)
		}

		last := len(file.Documents) - 1
		if file.Change(0, file.Documents[0].JSON, want) != nil || file.InsertAfter(last, want) != nil {
			return
		}
		file.Remove(last)
		file.Bytes()
	})
}
