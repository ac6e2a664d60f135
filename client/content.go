package client

import (
	"context"
	"fmt"
	"iter"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Manifests returns the objects of one of a snapshot's bundles. For a bundle that
// has an image there may be none: pull the image for those.
func (c *Client) Manifests(ctx context.Context, s *Snapshot, b *catalog.Bundle) ([]catalog.Manifest, error) {
	if !s.fromChandler() {
		return c.registryManifests(ctx, s, b)
	}

	request := &catalogv1.StreamManifestsRequest{
		Package:    b.Package,
		Bundle:     b.Name,
		Digest:     s.Digest,
		Compressed: true,
	}
	var manifests []catalog.Manifest
	var joiner wire.ManifestJoiner
	for reply, err := range stream(ctx, c, c.service.StreamManifests, request) {
		if err != nil {
			return nil, err
		}
		m, done, err := joiner.Add(reply.GetChunk())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", c.address, err)
		}
		if done {
			manifests = append(manifests, m)
		}
	}
	return manifests, nil
}

// Describe tells what one of a snapshot's bundles is, provides and asks for.
func (c *Client) Describe(ctx context.Context, s *Snapshot, b *catalog.Bundle) (*catalogv1.Bundle, error) {
	if !s.fromChandler() {
		return c.registryDescribe(ctx, s, b)
	}
	request := &catalogv1.GetBundleRequest{Package: b.Package, Bundle: b.Name, Brief: true}
	return call(ctx, c, c.service.GetBundle, request)
}

// Catalog returns the whole catalog, manifests and all. From a server other than
// Chandler's it lacks what api.Registry does not tell: custom documents, and the
// properties of packages and channels.
func (c *Client) Catalog(ctx context.Context) (*catalog.Catalog, error) {
	whole, err := c.export(ctx)
	if isUnimplemented(err) {
		return c.registryCatalog(ctx)
	}
	return whole, err
}

// Search yields the packages that match a query, best first, and fetches pages as
// they are needed. An empty query matches all. It needs Chandler's server.
func (c *Client) Search(ctx context.Context, query string) iter.Seq2[*catalogv1.PackageSummary, error] {
	return func(yield func(*catalogv1.PackageSummary, error) bool) {
		request := &catalogv1.ListPackagesRequest{Query: query}
		for {
			page, err := call(ctx, c, c.service.ListPackages, request)
			if err != nil {
				yield(nil, err)
				return
			}
			for _, summary := range page.GetPackages() {
				if !yield(summary, nil) {
					return
				}
			}
			request.PageToken = page.GetNextPageToken()
			if request.PageToken == "" {
				return
			}
		}
	}
}
