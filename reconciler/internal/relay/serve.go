package relay

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Content is one version of a catalog.
type Content struct {
	// Catalog may be light.
	Catalog *catalog.Catalog
	Digest  string
	// Manifests and Describe are given one of the catalog's bundles.
	Manifests func(context.Context, *catalog.Bundle) ([]catalog.Manifest, error)
	Describe  func(context.Context, *catalog.Bundle) (*catalogv1.Bundle, error)

	// isWhole is set if the catalog has its manifests.
	isWhole bool
}

// InMemory returns the content of a catalog that has its manifests.
func InMemory(c *catalog.Catalog) Content {
	return Content{
		Catalog: c,
		Digest:  c.Digest(),
		isWhole: true,
		Manifests: func(_ context.Context, b *catalog.Bundle) ([]catalog.Manifest, error) {
			return b.Manifests, nil
		},
		Describe: func(_ context.Context, b *catalog.Bundle) (*catalogv1.Bundle, error) {
			return describe.Bundle(c.Package(b.Package), b), nil
		},
	}
}

// Serve answers the calls that resolving and installing need. Any other is unimplemented.
func Serve(content Content) Handler {
	return func(ctx context.Context, method string, request []byte) ([]byte, error) {
		var replies replyWriter
		var err error
		switch method {
		case catalogv1.CatalogService_StreamSnapshot_FullMethodName:
			err = content.sendSnapshot(&replies)
		case catalogv1.CatalogService_StreamManifests_FullMethodName:
			err = content.sendManifests(ctx, request, &replies)
		case catalogv1.CatalogService_GetBundle_FullMethodName:
			err = content.sendBundle(ctx, request, &replies)
		case catalogv1.CatalogService_ExportCatalog_FullMethodName:
			return content.export()
		default:
			err = status.Error(codes.Unimplemented, method+" is not relayed")
		}
		return replies.Bytes(), err
	}
}

func (c Content) export() ([]byte, error) {
	if !c.isWhole {
		return nil, status.Error(codes.FailedPrecondition, "only a catalog's own server can send all of it")
	}
	return Encode(c.Catalog.Packages)
}

func (c Content) header() *catalogv1.StreamHeader {
	return &catalogv1.StreamHeader{Digest: c.Digest, PackageCount: int32(len(c.Catalog.Packages))}
}

func (c Content) sendSnapshot(replies *replyWriter) error {
	header := &catalogv1.StreamSnapshotResponse_Header{Header: c.header()}
	if err := replies.send(&catalogv1.StreamSnapshotResponse{Part: header}); err != nil {
		return err
	}
	for _, p := range c.Catalog.Packages {
		record := &catalogv1.StreamSnapshotResponse_Package{Package: wire.SnapshotRecord(p)}
		if err := replies.send(&catalogv1.StreamSnapshotResponse{Part: record}); err != nil {
			return err
		}
	}
	return nil
}

func (c Content) sendManifests(ctx context.Context, data []byte, replies *replyWriter) error {
	var request catalogv1.StreamManifestsRequest
	if err := proto.Unmarshal(data, &request); err != nil {
		return err
	}
	if request.GetDigest() != c.Digest {
		return status.Error(codes.Aborted, "the catalog has changed; try again")
	}
	b, err := c.find(request.GetPackage(), request.GetBundle())
	if err != nil {
		return err
	}
	manifests, err := c.Manifests(ctx, b)
	if err != nil {
		return err
	}

	send := func(chunk *catalogv1.ManifestChunk) error {
		return replies.send(&catalogv1.StreamManifestsResponse{Chunk: chunk})
	}
	for _, m := range manifests {
		if err := wire.SendManifest(m, request.GetCompressed(), send); err != nil {
			return err
		}
	}
	return nil
}

func (c Content) sendBundle(ctx context.Context, data []byte, replies *replyWriter) error {
	var request catalogv1.GetBundleRequest
	if err := proto.Unmarshal(data, &request); err != nil {
		return err
	}
	b, err := c.find(request.GetPackage(), request.GetBundle())
	if err != nil {
		return err
	}
	described, err := c.Describe(ctx, b)
	if err != nil {
		return err
	}
	return replies.send(described)
}

func (c Content) find(packageName, nameOrVersion string) (*catalog.Bundle, error) {
	if p := c.Catalog.Package(packageName); p != nil && p.Find(nameOrVersion) != nil {
		return p.Find(nameOrVersion), nil
	}
	return nil, status.Error(codes.NotFound, fmt.Sprintf("package %q, bundle %q not found", packageName, nameOrVersion))
}
