package transfer

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/parallel"
)

// An imagePlan says what a push does for one image.
type imagePlan struct {
	// missing has the parts of it that the registry lacks.
	missing []Attachment
	// previous is the digest that its tag has there, if that is another.
	previous *v1.Hash
	// spared has the tags of attachments that are not copied, since the site has added to its own.
	spared []string
}

// PlanPush finds what a site lacks of some images, and fails if they cannot all be pushed. It writes nothing.
func PlanPush(ctx context.Context, client *registry.Client, site Site, images []Image) (*Push, error) {
	if err := site.checkDistinct(images); err != nil {
		return nil, err
	}
	pusher, err := remote.NewPusher(client.Remote(ctx)...)
	if err != nil {
		return nil, err
	}

	p := &Push{client: client, site: site, pusher: pusher, images: images, plans: map[string]imagePlan{}}
	plans, err := parallel.MapN(ctx, concurrency, images, func(image Image) (imagePlan, error) {
		return p.planImage(ctx, image)
	})
	if err != nil {
		return nil, err
	}
	for i, image := range images {
		p.plans[image.Name.String()] = plans[i]
	}
	return p, nil
}

func (p *Push) planOf(image Image) imagePlan { return p.plans[image.Name.String()] }

// Previous returns, by digest, the image of the site that one will take its tag from, if there is one.
func (p *Push) Previous(image Image) (string, bool) {
	digest := p.planOf(image).previous
	if digest == nil {
		return "", false
	}
	return fmt.Sprintf("%s@%s", p.site.Repository(image.Name), digest), true
}

// Spared returns the tags under which the site lacks some of an image's signatures, and has others of its own.
func (p *Push) Spared(image Image) []string { return p.planOf(image).spared }

func (p *Push) planImage(ctx context.Context, image Image) (imagePlan, error) {
	repository, err := p.site.parseRepository(p.client, image.Name)
	if err != nil {
		return imagePlan{}, err
	}

	var plan imagePlan
	for _, part := range image.parts() {
		isThere, other, err := p.lookUp(ctx, repository, part)
		if err != nil {
			return imagePlan{}, err
		}
		switch {
		case isThere:
		case other == nil:
			plan.missing = append(plan.missing, part)
		case part.Tag == image.tag():
			plan.missing = append(plan.missing, part)
			plan.previous = &other.Digest
		default:
			site := registrySource{p.client, repository}
			if err := plan.addChangedAttachment(ctx, image.Source, part, site, *other); err != nil {
				return imagePlan{}, registry.Explain(repository.Tag(part.Tag).String(), err)
			}
		}
	}
	return plan, nil
}

// lookUp reports whether a repository has a part under all its tags. other is what has the part's own tag instead.
func (p *Push) lookUp(
	ctx context.Context, repository name.Repository, part Attachment,
) (isThere bool, other *v1.Descriptor, err error) {
	isThere = true
	for _, tag := range tagsOf(part) {
		there, err := p.client.Head(ctx, repository.Tag(tag))
		// Some registries refuse to tell of a repository that does not exist yet, and then take the push.
		if registry.IsMissing(err) || registry.IsRefused(err) {
			isThere = false
			continue
		}
		if err != nil {
			return false, nil, registry.Explain(repository.Tag(tag).String(), err)
		}
		if there.Digest == part.Descriptor.Digest {
			continue
		}
		isThere = false
		if tag == part.Tag {
			other = there
		}
	}
	return isThere, other, nil
}

// addChangedAttachment plans to replace the site's attachment only if that loses nothing. Cosign keeps
// every signature of an image under one tag, so the site's own would go, and its clusters may demand them.
func (plan *imagePlan) addChangedAttachment(
	ctx context.Context, source Source, part Attachment, site Source, atSite v1.Descriptor,
) error {
	ofSource, err := readManifest(ctx, source, part.Descriptor, 0)
	if registry.IsMissing(err) {
		// An archive has left it to the site, which has replaced it with its own since.
		return nil
	}
	if err != nil {
		return err
	}
	ofSite, err := readManifest(ctx, site, atSite, 0)
	if err != nil {
		return err
	}

	if ofSource.hasLayersOf(ofSite) {
		plan.missing = append(plan.missing, part)
	} else if !ofSite.hasLayersOf(ofSource) {
		plan.spared = append(plan.spared, part.Tag)
	}
	return nil
}

// hasLayersOf compares the annotations too, since that is where a signature is.
func (m *manifest) hasLayersOf(other *manifest) bool {
	for _, wanted := range other.blobs {
		isSame := func(blob v1.Descriptor) bool {
			return blob.Digest == wanted.Digest && maps.Equal(blob.Annotations, wanted.Annotations)
		}
		if !wanted.MediaType.IsConfig() && !slices.ContainsFunc(m.blobs, isSame) {
			return false
		}
	}
	return true
}
