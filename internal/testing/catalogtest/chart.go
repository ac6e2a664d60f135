package catalogtest

import (
	"fmt"
	"testing"
)

// A Chart is a Helm chart that is small enough to read in a test.
type Chart struct {
	Name, Version string
	// Metadata is more of Chart.yaml.
	Metadata  string
	Values    string
	Templates []string
	// More has any other files, by their paths in the chart.
	More Files
}

// Files returns the chart's, below a directory.
func (c Chart) Files(dir string) Files {
	files := Files{
		dir + "/Chart.yaml":  fmt.Sprintf("apiVersion: v2\nname: %s\nversion: %s\n%s", c.Name, c.Version, c.Metadata),
		dir + "/values.yaml": c.Values,
	}
	for i, template := range c.Templates {
		files[fmt.Sprintf("%s/templates/%02d.yaml", dir, i)] = template
	}
	for name, content := range c.More {
		files[dir+"/"+name] = content
	}
	return files
}

// At returns the chart with another version, and with more templates.
func (c Chart) At(version string, templates ...string) Chart {
	c.Version = version
	c.Templates = append(c.Templates[:len(c.Templates):len(c.Templates)], templates...)
	return c
}

// ChartTree writes some charts to a new directory, and returns that.
func ChartTree(tb testing.TB, charts ...Chart) string {
	dir := tb.TempDir()
	for _, c := range charts {
		c.Files(c.Name+"-"+c.Version).Write(tb, dir)
	}
	return dir
}
