package chartrepo

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/partial"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

const (
	configType        = "application/vnd.cncf.helm.config.v1+json"
	contentType       = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
	formerContentType = "application/tar+gzip"
)

// Tag returns the one that a version has in a registry, where a plus is not allowed.
func Tag(version string) string { return strings.ReplaceAll(version, "+", "_") }

// Versions returns a reference that has a tag or a digest. For any other it returns one for each release.
func Versions(ctx context.Context, client *registry.Client, reference string) ([]string, error) {
	if strings.ContainsAny(path.Base(reference), ":@") {
		return []string{Tag(reference)}, nil
	}
	tags, err := client.Tags(ctx, reference)
	if err != nil {
		return nil, err
	}
	var references []string
	for _, tag := range tags {
		if isRelease(strings.ReplaceAll(tag, "_", "+")) {
			references = append(references, reference+":"+tag)
		}
	}
	if references == nil {
		return nil, fmt.Errorf("%s has no tag that is a release's version; name one, as in %[1]s:1.0.0-rc.1", reference)
	}
	return references, nil
}

// Pull returns the chart under a reference.
func Pull(ctx context.Context, client *registry.Client, reference string) (*chart.Chart, error) {
	descriptor, err := client.Get(ctx, reference)
	if err != nil {
		return nil, err
	}
	artifact, err := descriptor.Image()
	if err != nil {
		return nil, registry.Explain(reference, err)
	}
	layers, err := artifact.Layers()
	if err != nil {
		return nil, registry.Explain(reference, err)
	}

	for _, layer := range layers {
		if mediaType, _ := layer.MediaType(); mediaType != contentType && mediaType != formerContentType {
			continue
		}
		// The library checks the digest as it reads.
		content, err := layer.Compressed()
		if err != nil {
			return nil, registry.Explain(reference, err)
		}
		defer content.Close()
		archive, err := readAtMost(reference, content, chart.MaxSize)
		if err != nil {
			return nil, err
		}
		return chart.Parse(reference, archive)
	}
	return nil, fmt.Errorf("%s holds no chart", reference)
}

// Artifact returns a chart as a registry holds it, and as helm pull takes it.
func Artifact(c *chart.Chart) (v1.Image, error) {
	metadata, err := json.Marshal(c.Metadata)
	if err != nil {
		return nil, err
	}
	a := artifact{config: metadata, content: static.NewLayer(c.Archive, contentType)}
	config, err := partial.Descriptor(static.NewLayer(metadata, configType))
	if err != nil {
		return nil, err
	}
	content, err := partial.Descriptor(a.content)
	if err != nil {
		return nil, err
	}
	a.manifest, err = json.Marshal(v1.Manifest{
		SchemaVersion: 2,
		MediaType:     types.OCIManifestSchema1,
		Config:        *config,
		Layers:        []v1.Descriptor{*content},
	})
	if err != nil {
		return nil, err
	}
	return partial.CompressedToImage(a)
}

type artifact struct {
	manifest, config []byte
	content          v1.Layer
}

func (a artifact) MediaType() (types.MediaType, error) { return types.OCIManifestSchema1, nil }
func (a artifact) RawManifest() ([]byte, error)        { return a.manifest, nil }
func (a artifact) RawConfigFile() ([]byte, error)      { return a.config, nil }

func (a artifact) LayerByDigest(v1.Hash) (partial.CompressedLayer, error) { return a.content, nil }
