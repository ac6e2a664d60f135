package relay

import (
	"context"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// Encode returns a whole catalog's packages as the replies of ExportCatalog.
// Clusters store that, so it must not change.
func Encode(packages []*catalog.Package) ([]byte, error) {
	c := catalog.New(packages)
	var replies replyWriter
	header := &catalogv1.ExportCatalogResponse_Header{Header: InMemory(c).header()}
	if err := replies.send(&catalogv1.ExportCatalogResponse{Part: header}); err != nil {
		return nil, err
	}

	sent := map[[32]byte]bool{}
	for _, p := range c.Packages {
		record := &catalogv1.ExportCatalogResponse_Package{Package: wire.PackageRecord(p)}
		if err := replies.send(&catalogv1.ExportCatalogResponse{Part: record}); err != nil {
			return nil, err
		}
		for _, b := range p.Bundles {
			if err := encodeBundle(&replies, b, sent); err != nil {
				return nil, err
			}
		}
	}
	return replies.Bytes(), nil
}

// encodeBundle writes the manifests that have not been sent yet, and then the record that refers to them.
func encodeBundle(replies *replyWriter, b *catalog.Bundle, sent map[[32]byte]bool) error {
	send := func(chunk *catalogv1.ManifestChunk) error {
		part := &catalogv1.ExportCatalogResponse_Manifest{Manifest: chunk}
		return replies.send(&catalogv1.ExportCatalogResponse{Part: part})
	}
	for _, m := range b.Manifests {
		if sent[m.Sum] {
			continue
		}
		sent[m.Sum] = true
		if err := wire.SendManifest(m, true, send); err != nil {
			return err
		}
	}
	record := &catalogv1.ExportCatalogResponse_Bundle{Bundle: wire.BundleRecord(b)}
	return replies.send(&catalogv1.ExportCatalogResponse{Part: record})
}

// Decode undoes [Encode], and checks the result against its digest.
func Decode(ctx context.Context, data []byte) (*catalog.Catalog, error) {
	c, err := Dial("stored", func(context.Context, string, []byte) ([]byte, error) { return data, nil })
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return c.Catalog(ctx)
}
