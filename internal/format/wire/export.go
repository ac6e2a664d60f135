package wire

import (
	"github.com/chandler-dev/chandler/catalog"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// An Exporter sends the replies of one ExportCatalog, with each distinct manifest only once.
type Exporter struct {
	send          func(*catalogv1.ExportCatalogResponse) error
	sentManifests map[[32]byte]bool
}

// NewExporter returns one that has sent nothing.
func NewExporter(send func(*catalogv1.ExportCatalogResponse) error) Exporter {
	return Exporter{send: send, sentManifests: map[[32]byte]bool{}}
}

// SendHeader has to be called first.
func (e Exporter) SendHeader(header *catalogv1.StreamHeader) error {
	part := &catalogv1.ExportCatalogResponse_Header{Header: header}
	return e.send(&catalogv1.ExportCatalogResponse{Part: part})
}

// SendPackage sends a package, and then its bundles.
func (e Exporter) SendPackage(p *catalog.Package) error {
	part := &catalogv1.ExportCatalogResponse_Package{Package: PackageRecord(p)}
	if err := e.send(&catalogv1.ExportCatalogResponse{Part: part}); err != nil {
		return err
	}
	for _, b := range p.Bundles {
		if err := e.sendBundle(b); err != nil {
			return err
		}
	}
	return nil
}

// sendBundle sends the manifests that are new to the stream, and then the record that refers to them.
func (e Exporter) sendBundle(b *catalog.Bundle) error {
	for _, m := range b.Manifests {
		if e.sentManifests[m.Sum] {
			continue
		}
		e.sentManifests[m.Sum] = true
		if err := SendManifest(m, true, e.sendChunk); err != nil {
			return err
		}
	}
	part := &catalogv1.ExportCatalogResponse_Bundle{Bundle: BundleRecord(b)}
	return e.send(&catalogv1.ExportCatalogResponse{Part: part})
}

func (e Exporter) sendChunk(chunk *catalogv1.ManifestChunk) error {
	part := &catalogv1.ExportCatalogResponse_Manifest{Manifest: chunk}
	return e.send(&catalogv1.ExportCatalogResponse{Part: part})
}

// SendBlobs sends documents of other schemas. They come after every package.
func (e Exporter) SendBlobs(blobs []catalog.Blob) error {
	for _, b := range blobs {
		part := &catalogv1.ExportCatalogResponse_Blob{Blob: BlobRecord(b)}
		if err := e.send(&catalogv1.ExportCatalogResponse{Part: part}); err != nil {
			return err
		}
	}
	return nil
}
