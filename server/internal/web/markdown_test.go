package web

import (
	"strings"
	"testing"
)

func TestADescriptionStaysInItsPlace(t *testing.T) {
	long := strings.Repeat("[a](", 3000)
	for source, want := range map[string]string{
		"<h1>Title</h1>":           "<h3>Title</h3>",
		"<table><tr><td><details>": "<table><tbody><tr><td><details></details></td></tr></tbody></table>",
		"<b>" + long:               "<pre>&lt;b&gt;" + long + "</pre>",
	} {
		got, err := markdown(source)
		if err != nil || strings.TrimSpace(string(got)) != want {
			t.Errorf("%.40q: got %.80q, %v; want %.80q", source, got, err, want)
		}
	}
}
