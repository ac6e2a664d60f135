package indexbuilder

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/distribution/reference"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder/internal/chartrepo"
	"github.com/chandler-dev/chandler/indexbuilder/internal/imageset"
	"github.com/chandler-dev/chandler/indexbuilder/internal/transfer"
	"github.com/chandler-dev/chandler/internal/format/chart"
)

// addCharts mirrors each chart as an OCI artifact, and the images that it runs with its default values.
// dir is where the paths of local charts begin.
func (m *mirror) addCharts(ctx context.Context, dir string, helm imageset.Helm) error {
	for _, listed := range helm.Local {
		path := listed.Path
		if !filepath.IsAbs(path) {
			path = filepath.Join(dir, path)
		}
		c, err := chart.Read(path)
		if err == nil {
			err = m.addChart(ctx, c, "localhost/charts", listed)
		}
		m.reportChart(listed, err)
	}
	for _, repository := range helm.Repositories {
		if below, isRegistry := strings.CutPrefix(repository.URL, ociScheme); isRegistry {
			m.addChartsOfRegistry(ctx, strings.TrimSuffix(below, "/"), repository)
		} else {
			m.addChartsOfRepository(ctx, repository)
		}
	}
	return ctx.Err()
}

// reportChart makes a finding of an error, so that one run names every chart that has one.
func (m *mirror) reportChart(listed imageset.Chart, err error) {
	if err != nil {
		m.report(catalog.Finding{Severity: catalog.Error, Position: listed.At, Fault: err.Error()})
	}
}

func (m *mirror) addChartsOfRepository(ctx context.Context, listed imageset.Repository) {
	repository, err := chartrepo.Open(ctx, m.client.HTTP(), listed.URL)
	if err != nil {
		m.reportChart(imageset.Chart{At: listed.At}, err)
		return
	}
	charts := listed.Charts
	if len(charts) == 0 {
		for _, name := range repository.Names() {
			charts = append(charts, imageset.Chart{Name: name, At: listed.At})
		}
	}

	for _, wanted := range charts {
		c, err := repository.Fetch(ctx, wanted.Name, wanted.Version)
		if err == nil {
			err = m.addChart(ctx, c, repository.Host()+"/charts/"+listed.Name, wanted)
		}
		m.reportChart(wanted, err)
	}
}

// addChartsOfRegistry copies each chart as it is, with its signatures.
func (m *mirror) addChartsOfRegistry(ctx context.Context, below string, listed imageset.Repository) {
	for _, wanted := range listed.Charts {
		name := below + "/" + wanted.Name + ":" + chartrepo.Tag(wanted.Version)
		c, err := chartrepo.Pull(ctx, m.client, name)
		if err == nil {
			m.want(name, wanted.At.String())
			err = m.wantImagesOfChart(ctx, c, wanted)
		}
		m.reportChart(wanted, err)
	}
}

func (m *mirror) addChart(ctx context.Context, c *chart.Chart, below string, listed imageset.Chart) error {
	name := strings.ToLower(below+"/"+c.Name) + ":" + chartrepo.Tag(c.Version)
	named, err := reference.ParseNamed(name)
	if err != nil {
		return fmt.Errorf("the chart cannot be named %s in a registry: %w", name, err)
	}
	artifact, err := chartrepo.Artifact(c)
	if err != nil {
		return err
	}
	image, err := transfer.Built(named, artifact)
	if err != nil {
		return err
	}
	m.built = append(m.built, image)
	return m.wantImagesOfChart(ctx, c, listed)
}

func (m *mirror) wantImagesOfChart(ctx context.Context, c *chart.Chart, listed imageset.Chart) error {
	output, err := c.Render(ctx, chart.Release{Name: c.Name, Namespace: "default", KubeVersion: m.KubeVersion})
	if err != nil {
		// Some charts insist on a value, and are worth having all the same.
		m.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: listed.At,
			Fault:    "its images are not copied, because with its default values " + err.Error(),
			Fix:      "list them under additionalImages",
		})
		return nil
	}
	images, err := output.Images(listed.ImagePaths...)
	if err != nil {
		return err
	}

	for _, mention := range output.Mentions(images) {
		m.report(catalog.Finding{
			Severity: catalog.Warning,
			Position: listed.At,
			Fault:    fmt.Sprintf("%s looks like an image, in an argument or a variable, and is not copied", mention),
			Fix:      "if it is one, list it under additionalImages",
		})
	}
	for _, image := range images {
		named, err := reference.ParseNormalizedNamed(image)
		if err != nil {
			fault := fmt.Sprintf("%q in the chart %s is no image reference, and is not copied", image, c.Name)
			m.report(catalog.Finding{Severity: catalog.Warning, Position: listed.At, Fault: fault})
			continue
		}
		m.want(reference.TagNameOnly(named).String(), "the chart "+c.Name+" "+c.Version)
	}
	return nil
}
