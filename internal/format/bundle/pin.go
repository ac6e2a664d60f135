package bundle

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/chandler-dev/chandler/catalog"
)

// Pin returns the bundle with digests in place of some tags: as its image, among its related images and properties,
// and in its ClusterServiceVersion or DaemonSet. An image or a chart cannot be changed, so those get properties.
func Pin(original *catalog.Bundle, digests map[string]string) (*catalog.Bundle, error) {
	isSealed := original.Image != "" || original.Chart() != nil
	b := *original
	b.Image = cmp.Or(digests[b.Image], b.Image)

	b.Properties = slices.Clone(b.Properties)
	for i, p := range b.Properties {
		if pinned := digests[original.SchedulerImage()]; p.Type == catalog.TypeSchedulerImage && pinned != "" {
			b.Properties[i] = catalog.NewProperty(p.Type, catalog.SchedulerImage{Image: pinned})
		}
	}

	b.RelatedImages = slices.Clone(b.RelatedImages)
	for i, related := range b.RelatedImages {
		pinned := digests[related.Image]
		if pinned == "" {
			continue
		}
		if isSealed && related.Image != original.Image {
			// Stock OLM still asks for the tag, so a mirror needs it.
			_, digest, _ := strings.Cut(pinned, "@")
			pinned = related.Image + "@" + digest
			if !slices.Contains(b.PinnedImages(), pinned) {
				b.Properties = append(b.Properties, textProperty(catalog.TypePinnedImage, pinned))
			}
		}
		b.RelatedImages[i].Image = pinned
	}

	if isSealed {
		return &b, nil
	}
	var err error
	b.Manifests, err = replaceInWorkloads(b.Manifests, digests)
	return &b, err
}

// ApplyPins returns the manifests from a bundle's image, with the digests that its catalog has pinned.
func ApplyPins(b *catalog.Bundle, manifests []catalog.Manifest) ([]catalog.Manifest, error) {
	digests := map[string]string{}
	for _, pinned := range b.PinnedImages() {
		tag, _, _ := strings.Cut(pinned, "@")
		digests[tag] = pinned
	}
	if len(digests) == 0 {
		return manifests, nil
	}
	return replaceInWorkloads(manifests, digests)
}

func replaceInWorkloads(original []catalog.Manifest, replacements map[string]string) ([]catalog.Manifest, error) {
	manifests := slices.Clone(original)
	for i, manifest := range manifests {
		if manifest.Kind != kindCSV && manifest.Kind != kindDaemonSet {
			continue
		}
		replaced, err := replaceInManifest(manifest, replacements)
		if err != nil {
			return nil, err
		}
		manifests[i] = replaced
	}
	return manifests, nil
}

func replaceInManifest(manifest catalog.Manifest, replacements map[string]string) (catalog.Manifest, error) {
	data, err := manifest.JSON()
	if err != nil {
		return catalog.Manifest{}, err
	}
	data, err = catalog.CanonicalJSON(data)
	if err != nil {
		return catalog.Manifest{}, err
	}
	replaced, err := replaceImages(data, replacements)
	if err != nil {
		return catalog.Manifest{}, err
	}
	return catalog.NewManifest(replaced)
}

// replaceImages replaces whole values that name an image. The data is canonical, so "name" comes before "value".
func replaceImages(data []byte, replacements map[string]string) ([]byte, error) {
	var replaced bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewReader(data))
	encoder := jsontext.NewEncoder(&replaced)
	var lastName string
	for {
		token, err := decoder.ReadToken()
		if errors.Is(err, io.EOF) {
			return catalog.CanonicalJSON(replaced.Bytes())
		}
		if err != nil {
			return nil, err
		}

		if token.Kind() == '{' {
			lastName = ""
		}
		if isTextValue(decoder, token) {
			text := token.String()
			at := decoder.StackPointer()
			if at.LastToken() == "name" {
				lastName = text
			}
			if replacements[text] != "" && namesImage(at, lastName, text) {
				token = jsontext.String(replacements[text])
			}
		}
		if err := encoder.WriteToken(token); err != nil {
			return nil, err
		}
	}
}

// isTextValue reports whether the token that was just read is a string, and the value of a key.
func isTextValue(decoder *jsontext.Decoder, token jsontext.Token) bool {
	container, tokens := decoder.StackIndex(decoder.StackDepth())
	return token.Kind() == '"' && container == '{' && tokens%2 == 0
}

// namesImage reports whether a value that equals some image is meant as one. The name is that of its list item.
func namesImage(at jsontext.Pointer, name, value string) bool {
	list := at.Parent().Parent().LastToken()
	switch at.LastToken() {
	case "image":
		return list == "containers" || list == "initContainers" || list == "relatedImages"
	case "value":
		// With no tag, the same text may be a host, or a repository to which the program adds one.
		hasTag := strings.Contains(path.Base(value), ":")
		return list == "env" && (hasTag || strings.HasPrefix(name, RelatedImagePrefix))
	default:
		return false
	}
}
