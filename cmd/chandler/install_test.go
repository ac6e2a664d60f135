package main

import (
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestFilesOfValuesAreMerged(t *testing.T) {
	files := catalogtest.Files{"a.yaml": "{text: mine, pod: {cpu: 1, ram: 1}}", "b.yaml": "pod: {cpu: 2}"}
	dir := files.Write(t, t.TempDir())

	got, err := readValues([]string{dir + "/a.yaml", dir + "/b.yaml"})
	if want := `{"pod":{"cpu":2,"ram":1},"text":"mine"}`; err != nil || string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
