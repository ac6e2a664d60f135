// Package chartrepo fetches Helm charts from repositories and registries, and checks their digests.
package chartrepo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	helmsemver "github.com/Masterminds/semver/v3"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/internal/spelling"
)

// maxIndexSize is ten times the largest public index.
const maxIndexSize = 256 << 20

// A Repository is what its index.yaml lists.
type Repository struct {
	client  *http.Client
	address *url.URL
	entries map[string][]Entry
}

// An Entry is one version of a chart.
type Entry struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	Digest  string   `json:"digest"`
}

// Open reads the index below an address, or at it.
func Open(ctx context.Context, client *http.Client, address string) (*Repository, error) {
	index, err := url.Parse(address)
	// The error would repeat the address, in which a password can no longer be told from the rest.
	if err != nil {
		return nil, errors.New("the address of a chart repository is malformed; " +
			"write it as https://host/charts, and percent-encode any password")
	}
	if index.Host == "" {
		return nil, fmt.Errorf("%q is no address of a chart repository, such as https://host/charts", Redact(address))
	}
	if !strings.HasSuffix(index.Path, "/index.yaml") {
		index = index.JoinPath("index.yaml")
	}
	data, err := download(ctx, client, index, maxIndexSize)
	if err != nil {
		return nil, err
	}

	documents, err := yamldoc.Parse(Redact(index.String()), data)
	if err != nil || len(documents) == 0 || documents[0].At("entries") == nil {
		return nil, fmt.Errorf("%s is not the index of a chart repository", Redact(index.String()))
	}
	entries, _, findings := yamldoc.Decode[map[string][]Entry](documents[0].At("entries"), yamldoc.IgnoreUnknown)
	return &Repository{client: client, address: index, entries: entries}, findings.Err()
}

// Host is the repository's own.
func (r *Repository) Host() string { return r.address.Host }

// Names lists the charts.
func (r *Repository) Names() []string { return slices.Sorted(maps.Keys(r.entries)) }

// Address is that of the index, with no credentials.
func (r *Repository) Address() string { return Redact(r.address.String()) }

// Versions lists those of a chart that are no prereleases.
func (r *Repository) Versions(name string) ([]string, error) {
	if r.entries[name] == nil {
		return nil, fmt.Errorf("%s has no chart %q%s", r.Address(), name, spelling.Hint(name, r.Names()))
	}
	var versions []string
	for _, entry := range r.entries[name] {
		if isRelease(entry.Version) {
			versions = append(versions, entry.Version)
		}
	}
	return versions, nil
}

func isRelease(version string) bool {
	parsed, err := helmsemver.NewVersion(version)
	return err == nil && parsed.Prerelease() == ""
}

// Fetch returns the highest version of a chart in a range. No range means any that is no prerelease.
func (r *Repository) Fetch(ctx context.Context, name, version string) (*chart.Chart, error) {
	entry, err := r.find(name, version)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", r.Address(), err)
	}
	address, err := r.address.Parse(entry.URLs[0])
	if err != nil {
		return nil, fmt.Errorf("%s: the URL of %s %s: %w", r.Address(), name, entry.Version, withoutURL(err))
	}
	archive, err := download(ctx, r.client, address, chart.MaxSize)
	if err != nil {
		return nil, err
	}

	place := Redact(address.String())
	digest := fmt.Sprintf("%x", sha256.Sum256(archive))
	if entry.Digest != "" && strings.TrimPrefix(entry.Digest, "sha256:") != digest {
		return nil, fmt.Errorf("%s does not have the digest that its index gives, and is refused", place)
	}
	return chart.Parse(place, archive)
}

func (r *Repository) find(name, version string) (Entry, error) {
	if r.entries[name] == nil {
		return Entry{}, fmt.Errorf("there is no chart %q%s", name, spelling.Hint(name, r.Names()))
	}
	wanted, err := helmsemver.NewConstraint(cmp.Or(version, "*"))
	if err != nil {
		return Entry{}, fmt.Errorf("%q is neither a version nor a range, such as ~1.2", version)
	}
	var found Entry
	var highest *helmsemver.Version
	for _, entry := range r.entries[name] {
		parsed, err := helmsemver.NewVersion(entry.Version)
		switch {
		case len(entry.URLs) == 0:
		case entry.Version == version:
			return entry, nil
		case err == nil && wanted.Check(parsed) && (highest == nil || parsed.GreaterThan(highest)):
			found = entry
			highest = parsed
		}
	}
	if found.Version == "" {
		return Entry{}, fmt.Errorf("the chart %s has no version %s", name, cmp.Or(version, "but prereleases"))
	}
	return found, nil
}

func download(ctx context.Context, client *http.Client, address *url.URL, limit int64) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, registry.Explain(Redact(address.String()), withoutURL(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answers %s", Redact(address.String()), response.Status)
	}
	return readAtMost(Redact(address.String()), response.Body, limit)
}

func readAtMost(name string, content io.Reader, limit int64) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, limit+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", name, limit>>20)
	}
	return data, nil
}
