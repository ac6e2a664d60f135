// Package registry is how Chandler talks to image registries: with the user's
// credentials, certificate authorities and proxy, with retries, and with errors
// that name the setting to change.
package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/chandler-dev/chandler/internal/version"
)

// Options says how to reach registries. The zero value uses HTTPS, the system's
// certificate authorities, and Docker's or Podman's credentials.
type Options struct {
	// PlainHTTP allows registries that do not speak HTTPS.
	PlainHTTP bool
	// SkipTLSVerify accepts any certificate.
	SkipTLSVerify bool
	// Mirrors are where to pull from. With RegistriesConf, so are those of Podman's registries.conf.
	Mirrors        Mirrors
	RegistriesConf bool
	// CA holds further certificate authorities, in PEM.
	CA []byte
	// PublicKey, in PEM, makes every pull require a cosign signature by that key.
	PublicKey []byte
	// CacheDir keeps pulled layers by digest. Empty keeps none.
	CacheDir string
	// StallTimeout is how long a transfer may stand still. The default is a minute.
	StallTimeout time.Duration
}

// A Client is safe for concurrent use.
type Client struct {
	options   Options
	transport http.RoundTripper
	keychain  authn.Keychain
	// key is nil if signatures are not checked.
	key *publicKey
	// insecureHosts has those that registries.conf has been found to allow plain HTTP and any certificate.
	insecureHosts *sync.Map
	// puller is set in a session.
	puller *remote.Puller
}

// New fails if a certificate or key is unreadable.
func New(options Options) (*Client, error) {
	insecureHosts := &sync.Map{}
	transport, err := newTransport(options, insecureHosts)
	if err != nil {
		return nil, err
	}
	c := &Client{
		options:       options,
		transport:     referrersTransport{transport},
		keychain:      authFiles{},
		insecureHosts: insecureHosts,
	}

	if len(options.PublicKey) > 0 {
		c.key, err = parsePublicKey(options.PublicKey)
		if err != nil {
			return nil, err
		}
	}
	return c, nil
}

// WithLogin returns a client that gives this login, and no other, to whichever registry it is sent to.
func (c *Client) WithLogin(login authn.AuthConfig) *Client {
	clone := *c
	clone.keychain = oneLogin(login)
	return &clone
}

type oneLogin authn.AuthConfig

func (l oneLogin) Resolve(authn.Resource) (authn.Authenticator, error) {
	return authn.FromConfig(authn.AuthConfig(l)), nil
}

// Parse reads an image reference.
func (c *Client) Parse(reference string) (name.Reference, error) {
	var options []name.Option
	host, _, _ := strings.Cut(reference, "/")
	if _, isInsecure := c.insecureHosts.Load(host); isInsecure || c.options.PlainHTTP {
		options = append(options, name.Insecure)
	}
	ref, err := name.ParseReference(reference, options...)
	if err != nil {
		return nil, fmt.Errorf("%q is not an image reference such as host/repository:tag", reference)
	}
	return ref, nil
}

// Remote returns the options for a call into go-containerregistry. Pass its error through [Explain].
func (c *Client) Remote(ctx context.Context) []remote.Option {
	options := []remote.Option{
		remote.WithContext(ctx),
		remote.WithTransport(c.transport),
		remote.WithAuthFromKeychain(c.keychain),
		remote.WithUserAgent("chandler/" + version.String()),
		remote.WithRetryBackoff(backoff),
		remote.WithRetryStatusCodes(retriedStatusCodes...),
	}
	if c.puller != nil {
		options = append(options, remote.Reuse(c.puller))
	}
	return options
}

// HTTP returns a client for other servers, with the same authorities, proxy and limits, and no login.
func (c *Client) HTTP() *http.Client { return &http.Client{Transport: c.transport} }

// Digest asks, with one HEAD request, what a reference points to now.
func (c *Client) Digest(ctx context.Context, reference string) (name.Digest, error) {
	ref, err := c.Parse(reference)
	if err != nil {
		return name.Digest{}, err
	}
	_, descriptor, err := c.Locate(ctx, reference)
	if err != nil {
		return name.Digest{}, err
	}
	return ref.Context().Digest(descriptor.Digest.String()), nil
}

// Head asks no mirror. It falls back to GET, since the distribution spec makes the headers of HEAD optional.
func (c *Client) Head(ctx context.Context, ref name.Reference) (*v1.Descriptor, error) {
	descriptor, err := remote.Head(ref, c.Remote(ctx)...)
	lacksHeader := err != nil && strings.Contains(err.Error(), "response did not include")
	if !lacksHeader {
		return descriptor, err
	}

	got, err := remote.Get(ref, c.Remote(ctx)...)
	if err != nil {
		return nil, err
	}
	return &got.Descriptor, nil
}

// Get returns an image or an index, once its signature is verified if that is asked for.
func (c *Client) Get(ctx context.Context, reference string) (*remote.Descriptor, error) {
	var repository name.Repository
	descriptor, err := atFirstLocation(c, reference, func(ref name.Reference) (*remote.Descriptor, error) {
		repository = ref.Context()
		return remote.Get(ref, c.Remote(ctx)...)
	})
	if err != nil {
		return nil, err
	}

	if err := c.Verify(ctx, repository.Digest(descriptor.Digest.String())); err != nil {
		return nil, err
	}
	return descriptor, nil
}

// Tags lists those of a repository.
func (c *Client) Tags(ctx context.Context, repository string) ([]string, error) {
	return atFirstLocation(c, repository, func(ref name.Reference) ([]string, error) {
		return remote.List(ref.Context(), c.Remote(ctx)...)
	})
}

// Image returns an image for its files. Of several platforms it takes any that runs Linux.
func (c *Client) Image(ctx context.Context, reference string) (v1.Image, error) {
	descriptor, err := c.Get(ctx, reference)
	if err != nil {
		return nil, err
	}

	// An image keeps its configuration once read, even half of one, so each try takes a new image.
	image, err := retryTruncated(ctx, func() (v1.Image, error) {
		image, err := linuxImage(descriptor)
		if err != nil {
			return nil, err
		}
		_, err = image.RawConfigFile()
		return image, err
	})
	if err != nil {
		return nil, Explain(reference, err)
	}

	if c.options.CacheDir != "" {
		return cachedImage{image, c.options.CacheDir}, nil
	}
	return image, nil
}

func linuxImage(descriptor *remote.Descriptor) (v1.Image, error) {
	index, err := descriptor.ImageIndex()
	if err != nil {
		// It is not an index, so there is nothing to choose.
		return descriptor.Image()
	}
	return ForPlatform(index, v1.Platform{OS: "linux"})
}

var errNoImage = errors.New("it has no image")

// ForPlatform returns the first image of an index, or of the indexes in it, that suits the platform.
func ForPlatform(index v1.ImageIndex, platform v1.Platform) (v1.Image, error) {
	manifest, err := index.IndexManifest()
	if err != nil {
		return nil, err
	}

	for _, entry := range manifest.Manifests {
		if entry.MediaType.IsIndex() {
			nested, err := index.ImageIndex(entry.Digest)
			if err != nil {
				return nil, err
			}
			image, err := ForPlatform(nested, platform)
			if errors.Is(err, errNoImage) {
				continue
			}
			return image, err
		}
		if entry.Platform == nil || entry.Platform.Satisfies(platform) {
			return index.Image(entry.Digest)
		}
	}
	return nil, fmt.Errorf("%w for %s", errNoImage, platform)
}

// Push uploads an image or an index, and what the registry lacks of its blobs.
func (c *Client) Push(ctx context.Context, reference string, content remote.Taggable) error {
	ref, err := c.Parse(reference)
	if err != nil {
		return err
	}
	err = remote.Push(ref, content, c.Remote(ctx)...)
	return Explain(reference, err)
}
