package service

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// WatchCatalog implements the service. It keeps no catalog open while it waits.
func (c *Catalog) WatchCatalog(
	_ *catalogv1.WatchCatalogRequest, stream catalogv1.CatalogService_WatchCatalogServer,
) error {
	ctx := stream.Context()
	var sent string
	for {
		digest, replaced, err := c.currentDigest(ctx)
		if err != nil {
			return err
		}
		if digest != sent {
			if err := stream.Send(&catalogv1.WatchCatalogResponse{Digest: digest}); err != nil {
				return err
			}
			sent = digest
		}

		select {
		case <-replaced:
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// currentDigest also returns a channel that is closed when that catalog is replaced.
func (c *Catalog) currentDigest(ctx context.Context) (string, <-chan struct{}, error) {
	_, v, release, err := c.Holder.Pin(ctx)
	if err != nil {
		return "", nil, err
	}
	defer release()
	return v.Digest(), v.replaced, nil
}

func (v *Version) streamHeader(packageNames []string) *catalogv1.StreamHeader {
	return &catalogv1.StreamHeader{Digest: v.Digest(), PackageCount: int32(len(packageNames))}
}

// StreamSnapshot implements the service.
func (c *Catalog) StreamSnapshot(
	request *catalogv1.StreamSnapshotRequest, stream catalogv1.CatalogService_StreamSnapshotServer,
) error {
	return c.Holder.Use(stream.Context(), func(v *Version) error {
		names, err := v.PackageNames()
		if err != nil {
			return err
		}
		header := &catalogv1.StreamSnapshotResponse_Header{Header: v.streamHeader(names)}
		if err := stream.Send(&catalogv1.StreamSnapshotResponse{Part: header}); err != nil {
			return err
		}
		if request.GetKnownDigest() == v.Digest() {
			return nil
		}

		for _, name := range names {
			record, err := v.SnapshotRecord(name)
			if err != nil {
				return err
			}
			part := &catalogv1.StreamSnapshotResponse_Package{Package: record}
			if err := stream.Send(&catalogv1.StreamSnapshotResponse{Part: part}); err != nil {
				return err
			}
		}
		return nil
	})
}

// StreamManifests implements the service.
func (c *Catalog) StreamManifests(
	request *catalogv1.StreamManifestsRequest, stream catalogv1.CatalogService_StreamManifestsServer,
) error {
	send := func(chunk *catalogv1.ManifestChunk) error {
		return stream.Send(&catalogv1.StreamManifestsResponse{Chunk: chunk})
	}
	return c.Holder.Use(stream.Context(), func(v *Version) error {
		if request.GetDigest() != "" && request.GetDigest() != v.Digest() {
			return status.Errorf(codes.Aborted,
				"the catalog has changed, and is now %s; take a new snapshot", v.Digest())
		}
		b, err := v.findBundle(request.GetPackage(), request.GetBundle())
		if err != nil {
			return err
		}
		for _, m := range b.Manifests {
			if err := wire.SendManifest(m, request.GetCompressed(), send); err != nil {
				return err
			}
		}
		return nil
	})
}
