// Package imageset reads oc-mirror's ImageSetConfiguration.
package imageset

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/distribution/reference"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

const (
	apiVersion = "mirror.openshift.io/v2alpha1"
	kind       = "ImageSetConfiguration"
)

// A Config says what to mirror.
type Config struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Mirror     struct {
		Operators        []Operator `json:"operators"`
		AdditionalImages []Image    `json:"additionalImages"`
		BlockedImages    []Image    `json:"blockedImages"`
		Helm             Helm       `json:"helm"`

		Platform unsupported `json:"platform"`
		Samples  unsupported `json:"samples"`
	} `json:"mirror"`

	Metadata    jsontext.Value `json:"metadata"`
	ArchiveSize unsupported    `json:"archiveSize"`

	blocked []*regexp.Regexp
}

// unsupported is a section that oc-mirror has, and that is only reported here.
type unsupported = jsontext.Value

// An Image is named by a reference. A blocked one is named by a regular expression.
type Image struct {
	Name string `json:"name"`
	// TargetRepo and TargetTag give the copy another path and another tag.
	TargetRepo string `json:"targetRepo"`
	TargetTag  string `json:"targetTag"`

	At catalog.Position `json:"-"`
}

// Helm lists charts, whose images are to be mirrored.
type Helm struct {
	Repositories []Repository `json:"repositories"`
	Local        []Chart      `json:"local"`
}

// A Repository with no charts stands for all of its own.
type Repository struct {
	Name   string  `json:"name"`
	URL    string  `json:"url"`
	Charts []Chart `json:"charts"`

	At catalog.Position `json:"-"`
}

// A Chart has a path if it is local, and else perhaps a version.
type Chart struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	Path    string `json:"path"`
	// ImagePaths are JSONPath expressions for images that are in no container.
	ImagePaths []string `json:"imagePaths"`

	At catalog.Position `json:"-"`
}

// Read reads a file. What is wrong with its content is in the findings.
func Read(path string) (*Config, catalog.Findings, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	data, err := yamldoc.Read(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	documents, err := yamldoc.Parse(path, data)
	if err != nil {
		return nil, yamldoc.Fault(path, err), nil
	}
	if len(documents) != 1 || documents[0].Text("kind") != kind {
		return nil, nil, fmt.Errorf("%s has to hold one document, of the kind %s", path, kind)
	}

	c := checker{document: documents[0]}
	if c.document.Text("apiVersion") != apiVersion {
		c.add(catalog.Error, "only the apiVersion "+apiVersion+" is read",
			"write that, and delete any storageConfig", "apiVersion")
		return nil, c.findings, nil
	}
	config, _, findings := yamldoc.Decode[Config](c.document, catalog.Error)
	c.findings = findings
	c.check(&config)
	return &config, c.findings.Sorted(), nil
}

// IsBlocked reports whether an image is among blockedImages.
func (c *Config) IsBlocked(image string) bool {
	return slices.ContainsFunc(c.blocked, func(pattern *regexp.Regexp) bool { return pattern.MatchString(image) })
}

type checker struct {
	document *yamldoc.Document
	findings catalog.Findings
}

func (c *checker) add(severity catalog.Severity, fault, fix string, path ...string) {
	c.findings = append(c.findings, catalog.Finding{
		Severity: severity,
		Position: c.document.Position(path...),
		Fault:    fault,
		Fix:      fix,
	})
}

// reportUnsupported warns of a section, if the file has it.
func (c *checker) reportUnsupported(fix string, path ...string) {
	section := c.document.At(path...)
	if section == nil || slices.Contains([]string{"null", "{}", "[]", "false", `""`}, string(section.JSON)) {
		return
	}
	c.add(catalog.Warning, path[len(path)-1]+" is not supported, and is passed over", fix, path...)
}

func (c *checker) check(config *Config) {
	c.reportUnsupported("mirror OpenShift's releases with oc-mirror", "mirror", "platform")
	c.reportUnsupported("list those images under additionalImages", "mirror", "samples")
	c.reportUnsupported("an archive is one file; split it afterwards", "archiveSize")

	mirror := &config.Mirror
	for i := range mirror.Operators {
		c.checkOperator(&mirror.Operators[i], "mirror", "operators", strconv.Itoa(i))
	}
	for i, image := range mirror.AdditionalImages {
		path := []string{"mirror", "additionalImages", strconv.Itoa(i)}
		mirror.AdditionalImages[i].At = c.document.Position(path...)
		if _, err := reference.ParseNormalizedNamed(strings.TrimPrefix(image.Name, "docker://")); err != nil {
			c.add(catalog.Error, fmt.Sprintf("%q is no image reference", image.Name),
				"write it as host/repository:tag", path...)
		}
	}
	for i, image := range mirror.BlockedImages {
		pattern, err := regexp.Compile(image.Name)
		if err != nil || image.Name == "" {
			c.add(catalog.Error, fmt.Sprintf("%q is no regular expression", image.Name),
				"write the image's name, or a part of it", "mirror", "blockedImages", strconv.Itoa(i))
		}
		config.blocked = append(config.blocked, pattern)
	}

	c.checkHelm(&mirror.Helm)
	charts := len(mirror.Helm.Repositories) + len(mirror.Helm.Local)
	if len(mirror.Operators)+len(mirror.AdditionalImages)+charts == 0 && c.findings.Err() == nil {
		c.add(catalog.Error, "there is nothing to mirror", "list operators, additionalImages or helm", "mirror")
	}
}

func (c *checker) checkHelm(helm *Helm) {
	for i, local := range helm.Local {
		path := []string{"mirror", "helm", "local", strconv.Itoa(i)}
		helm.Local[i].At = c.document.Position(path...)
		if local.Path == "" {
			c.add(catalog.Error, "the chart has no path", "name its directory or its .tgz", path...)
		}
	}
	for i, repository := range helm.Repositories {
		path := []string{"mirror", "helm", "repositories", strconv.Itoa(i)}
		helm.Repositories[i].At = c.document.Position(path...)
		for j := range repository.Charts {
			repository.Charts[j].At = c.document.Position(append(path, "charts", strconv.Itoa(j))...)
		}

		if repository.Name == "" || repository.URL == "" {
			c.add(catalog.Error, "the repository lacks a name or a url", "give it both", path...)
		}
		lacksVersion := slices.ContainsFunc(repository.Charts, func(chart Chart) bool { return chart.Version == "" })
		if strings.HasPrefix(repository.URL, "oci://") && (lacksVersion || len(repository.Charts) == 0) {
			c.add(catalog.Error, "a registry has no index of charts", "list each with its version", path...)
		}
	}
}
