package chart_test

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func writeChart(t *testing.T, template, moreMetadata string) string {
	return catalogtest.Files{
		"Chart.yaml":         "apiVersion: v2\nname: web\nversion: 1.0.0\n" + moreMetadata,
		"values.yaml":        "tag: v1\nagain: '{{ tpl .Values.again . }}'\n",
		"templates/all.yaml": template,
	}.Write(t, t.TempDir())
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestImages(t *testing.T) {
	const template = `apiVersion: batch/v1
kind: CronJob
metadata: {annotations: {helper: "helper:{{ .Capabilities.KubeVersion.Minor }}"}}
spec: {jobTemplate: {spec: {template: {spec: {
  initContainers: [{image: "init:{{ .Values.tag }}"}], containers: [{image: "{{ .Release.Name }}"}, {}]}}}}}
`
	c := must.Get(chart.Read(writeChart(t, template, "")))
	output := must.Get(c.Render(t.Context(), chart.Release{Name: "ours", KubeVersion: "1.34.3"}))
	images := must.Get(output.Images("{.metadata.annotations.helper}"))
	if got := fmt.Sprint(images); got != "[helper:34 init:v1 ours]" {
		t.Errorf("got %s", got)
	}
}

func TestRenderingIsBounded(t *testing.T) {
	for want, template := range map[string]string{
		"takes more than": "{{ range 1000000000 }}{{ range 1000000000 }}{{ end }}{{ end }}",
		"a tpl that":      "{{ tpl .Values.again . }}",
		"MiB of memory":   `{{ $text := repeat 1000000 "x" }}{{ range 100000 }}{{ $text }}{{ end }}`,
		"limit of 32 MiB": `{{ repeat 40000000 "x" }}`,
		`"env" not`:       `{{ env "HOME" }}`,
	} {
		t.Run(want, func(t *testing.T) {
			release := chart.Release{Name: "web", Timeout: 5 * time.Minute}
			if want == "takes more than" {
				release.Timeout = time.Second
			}
			_, err := must.Get(chart.Read(writeChart(t, template, ""))).Render(t.Context(), release)
			expectError(t, err, want)
		})
	}
}

func TestIncludesNestAsDeeplyAsInHelm(t *testing.T) {
	const template = `{{- define "down" }}{{ if gt . 0 }}{{ range list . }}{{ with sub . 1 }}
  {{- include "down" . | trim }}{{ else }}bottom{{ end }}{{ end }}{{ end }}{{ end -}}
{apiVersion: v1, kind: ConfigMap, data: {reached: {{ include "down" 1000 }}}}`
	c := must.Get(chart.Read(writeChart(t, template, "")))
	got := must.Get(c.Render(t.Context(), chart.Release{Name: "web"})).Objects[0]
	if !bytes.Contains(got, []byte(`"bottom"`)) {
		t.Errorf("got %s", got)
	}
}

func TestWhatCannotBeInstalledIsRefused(t *testing.T) {
	_, err := chart.Read(writeChart(t, "", "type: library\n"))
	expectError(t, err, "is a library")
	_, err = chart.Read(writeChart(t, "", "dependencies: [{name: common, version: 1.0.0}]\n"))
	expectError(t, err, "lacks its dependency common")

	dir := writeChart(t, "", "")
	outside := catalogtest.Files{"key": "secret"}.Write(t, t.TempDir())
	must.Do(os.Symlink(outside+"/key", dir+"/templates/key"))
	_, err = chart.Read(dir)
	expectError(t, err, "templates/key leads to nothing inside the chart")
}

func TestTheSameFilesGiveTheSameArchive(t *testing.T) {
	older := writeChart(t, "kind: Pod", "")
	must.Do(os.Chtimes(older+"/Chart.yaml", time.Time{}, time.Unix(1, 0)))
	first := must.Get(chart.Read(older))
	second := must.Get(chart.Read(writeChart(t, "kind: Pod", "")))
	if !bytes.Equal(first.Archive, second.Archive) {
		t.Error("the archives differ")
	}
}

func TestASchemaReadsNothingOutsideItsChart(t *testing.T) {
	outside := catalogtest.Files{"schema.json": `{"type": "null"}`}.Write(t, t.TempDir())
	schema := fmt.Sprintf(`{"properties": {"tag": {"$ref": "file://%s/schema.json"}, "size": {"$ref": "#/$defs/size"}},
  "$defs": {"size": {"maximum": 3}}}`, outside)
	c := must.Get(chart.Read(catalogtest.Files{"values.schema.json": schema}.Write(t, writeChart(t, "", ""))))

	output := must.Get(c.Render(t.Context(), chart.Release{Name: "web"}))
	if len(output.Warnings) != 1 || !strings.Contains(output.Warnings[0], "schema.json, which is not read") {
		t.Errorf("got the warnings %q", output.Warnings)
	}
	_, err := c.Render(t.Context(), chart.Release{Name: "web", Values: []byte(`{"size": 4}`)})
	expectError(t, err, "at '/size': maximum")
}

func TestOnlyWhatVariesIsGenerated(t *testing.T) {
	const template = `{apiVersion: v1, kind: Secret, stringData: {
  keys: "{{ dict "b" 1 "a" 2 "c" 3 "d" 4 | keys }}", year: "{{ now | date "2006" }}", port: {{ randInt 1 1000000000 }},
  ca: {{ (genCA "ca" 1).Cert | quote }}, plain: {{ .Values.tag }}}}`
	c := must.Get(chart.Read(writeChart(t, template, "")))
	output := must.Get(c.Render(t.Context(), chart.Release{Name: "web"}))
	if len(output.Generated) != 3 || !bytes.Contains(output.Objects[0], []byte("[a b c d]")) {
		t.Errorf("%q are generated in %s", output.Generated, output.Objects)
	}
}

func TestTheLastBlockOfAFileKeepsItsLineEnd(t *testing.T) {
	c := must.Get(chart.Read(writeChart(t, "apiVersion: v1\nkind: ConfigMap\ndata:\n  text: |\n    line\n", "")))
	got := must.Get(c.Render(t.Context(), chart.Release{Name: "web"})).Objects[0]
	if !bytes.Contains(got, []byte(`"line\n"`)) {
		t.Errorf("got %s", got)
	}
}
