package annotate

import (
	"cmp"
	"encoding/json"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/chandler-dev/chandler/internal/version"
)

type sarifLog struct {
	Schema  string     `json:"$schema"`
	Version string     `json:"version"`
	Runs    []sarifRun `json:"runs"`
}

type sarifRun struct {
	Tool struct {
		Driver struct {
			Name    string      `json:"name"`
			Version string      `json:"version"`
			Rules   []sarifRule `json:"rules,omitempty"`
		} `json:"driver"`
	} `json:"tool"`
	Results []sarifResult `json:"results"`
}

type sarifRule struct {
	ID string `json:"id"`
}

type sarifResult struct {
	RuleID  string `json:"ruleId"`
	Level   Level  `json:"level"`
	Message struct {
		Text string `json:"text"`
	} `json:"message"`
	Locations []sarifLocation `json:"locations"`
}

type sarifLocation struct {
	Physical struct {
		Artifact struct {
			URI string `json:"uri"`
		} `json:"artifactLocation"`
		Region struct {
			StartLine int `json:"startLine"`
		} `json:"region"`
	} `json:"physicalLocation"`
}

// linkBrackets would make a link of a message's text.
var linkBrackets = strings.NewReplacer("](", `\](`)

// WriteSARIF prints SARIF 2.1.0.
func WriteSARIF(w io.Writer, annotations []Annotation) error {
	run := sarifRun{Results: []sarifResult{}}
	driver := &run.Tool.Driver
	driver.Name = "chandler"
	driver.Version = version.String()

	for _, a := range annotations {
		if rule := (sarifRule{ID: a.Rule}); !slices.Contains(driver.Rules, rule) {
			driver.Rules = append(driver.Rules, rule)
		}
		// GitHub refuses a result that has no location, so one that is in no file gets the repository's root.
		var location sarifLocation
		location.Physical.Artifact.URI = (&url.URL{Path: cmp.Or(a.path(), ".")}).String()
		location.Physical.Region.StartLine = max(a.Line, 1)

		result := sarifResult{RuleID: a.Rule, Level: a.Level, Locations: []sarifLocation{location}}
		result.Message.Text = linkBrackets.Replace(a.text())
		run.Results = append(run.Results, result)
	}

	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(sarifLog{
		Schema:  "https://json.schemastore.org/sarif-2.1.0.json",
		Version: "2.1.0",
		Runs:    []sarifRun{run},
	})
}
