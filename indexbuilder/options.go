package indexbuilder

import (
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/oci/registry"
)

// Options says how to read sources. The zero value is ready to use.
type Options struct {
	// KeepGoing leaves out whatever has an error, in place of failing.
	KeepGoing bool
	// Keep narrows the result, as [catalog.Catalog.Filter] does, before anything is pushed or pinned.
	Keep []catalog.Selector
	// HeadsOnly narrows it further, to the head of each channel and what that depends on.
	HeadsOnly bool
	// Overwrite lets a later source replace a bundle with other content.
	Overwrite bool
	// BundleImage, a Go template over .Package and .Version, gives an image to each
	// bundle from a directory. Otherwise their manifests are inline.
	BundleImage string
	// Metadata is for the bundles that are read from directories and images, and that have an image. By default
	// each follows the bundles that it joins: in the other sources, or in NeighbourDir.
	Metadata Metadata
	// NeighbourDir is the directory of the file-based catalog that the result will be written to, if there is one.
	NeighbourDir string
	// PinDigests replaces the tags of bundle images and related images with digests.
	PinDigests bool
	// PushBundles builds and pushes the images that BundleImage names.
	PushBundles bool
	// Offline makes [Images] go by the catalog alone, and pull no bundle.
	// A [Puller] then fails for a bundle whose manifests are only in its image.
	Offline bool
	// CacheDir keeps what was read and pulled, for the next run. Empty keeps nothing.
	CacheDir string
	Registry Registry
	// Mirrors, each as "FROM=TO", say where to pull from. Images keep their own names in the result.
	Mirrors []string
	// Dial holds options for grpc:// sources.
	Dial []client.Option
	// Progress, if set, is told how far a long step is. Calls do not overlap.
	Progress func(step string, done, total int)
}

// Registry says how to reach image registries. Docker's and Podman's credentials,
// Podman's registries.conf and the proxy variables always apply.
type Registry struct {
	// PlainHTTP allows registries that do not speak HTTPS.
	PlainHTTP bool
	// CA holds further certificate authorities, in PEM.
	CA []byte
	// PublicKey, in PEM, must have signed each image that is read, with cosign.
	PublicKey []byte
	// SkipTLSVerify accepts any certificate.
	SkipTLSVerify bool
}

func (o Options) registryClient() (*registry.Client, error) {
	mirrors, err := registry.ParseMirrors(o.Mirrors)
	if err != nil {
		return nil, err
	}
	return registry.New(registry.Options{
		Mirrors:        mirrors,
		RegistriesConf: true,
		SkipTLSVerify:  o.Registry.SkipTLSVerify,
		PlainHTTP:      o.Registry.PlainHTTP,
		CA:             o.Registry.CA,
		PublicKey:      o.Registry.PublicKey,
		CacheDir:       o.CacheDir,
	})
}

// narrow applies Keep and HeadsOnly.
func (o Options) narrow(c *catalog.Catalog) (*catalog.Catalog, catalog.Findings, error) {
	if !o.HeadsOnly {
		return c.Filter(o.Keep...)
	}
	heads, err := c.HeadSelectors(o.Keep...)
	if err != nil {
		return nil, nil, err
	}
	return c.Filter(heads...)
}

// progress returns a function for several goroutines to report one step with.
func (o Options) progress(step string) func(done, total int) {
	var mutex sync.Mutex
	return func(done, total int) {
		if o.Progress == nil {
			return
		}
		mutex.Lock()
		defer mutex.Unlock()
		o.Progress(step, done, total)
	}
}
