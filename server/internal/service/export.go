package service

import (
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// ExportCatalog implements the service.
func (c *Catalog) ExportCatalog(
	_ *catalogv1.ExportCatalogRequest, stream catalogv1.CatalogService_ExportCatalogServer,
) error {
	return c.Holder.Use(stream.Context(), func(v *Version) error {
		return v.export(wire.NewExporter(stream.Send))
	})
}

func (v *Version) export(exporter wire.Exporter) error {
	names, err := v.PackageNames()
	if err != nil {
		return err
	}
	if err := exporter.SendHeader(v.streamHeader(names)); err != nil {
		return err
	}

	for _, name := range names {
		p, err := v.Package(name)
		if err != nil {
			return err
		}
		if err := exporter.SendPackage(p); err != nil {
			return err
		}
	}
	// The empty name has the documents that belong to no package of the catalog.
	for _, name := range append(names, "") {
		blobs, err := v.Blobs(name)
		if err != nil {
			return err
		}
		if err := exporter.SendBlobs(blobs); err != nil {
			return err
		}
	}
	return nil
}
