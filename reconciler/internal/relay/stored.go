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
	exporter := wire.NewExporter(func(reply *catalogv1.ExportCatalogResponse) error { return replies.send(reply) })
	if err := exporter.SendHeader(InMemory(c).header()); err != nil {
		return nil, err
	}
	for _, p := range c.Packages {
		if err := exporter.SendPackage(p); err != nil {
			return nil, err
		}
	}
	return replies.Bytes(), nil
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
