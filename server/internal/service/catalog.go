package service

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/store"
	"github.com/chandler-dev/chandler/internal/spelling"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/server/internal/search"
)

// Catalog is chandler.catalog.v1.CatalogService. Its methods are documented there.
type Catalog struct {
	catalogv1.UnimplementedCatalogServiceServer
	Holder *Holder
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

// readPackage reads some part of a package, and suggests another name for a miss.
func readPackage[Part any](v *Version, name string, read func(string) (*Part, error)) (*Part, error) {
	if name == "" {
		return nil, invalid("package is required")
	}
	part, err := read(name)
	if errors.Is(err, catalog.ErrNotFound) {
		// Without the names there is only no hint.
		names, _ := v.PackageNames()
		return nil, fmt.Errorf("%w%s", err, spelling.Hint(name, names))
	}
	return part, err
}

// findPackage returns a light package, which must not be changed.
func (v *Version) findPackage(name string) (*catalog.Package, error) {
	if v.hasLight.Load() {
		light, err := v.light()
		if err == nil && light.Package(name) != nil {
			return light.Package(name), nil
		}
	}
	return readPackage(v, name, v.LightPackage)
}

// findLightBundle returns a package and one of its bundles, both light.
func (v *Version) findLightBundle(packageName, nameOrVersion string) (*catalog.Package, *catalog.Bundle, error) {
	if nameOrVersion == "" {
		return nil, nil, invalid("bundle is required")
	}
	p, err := v.findPackage(packageName)
	if err != nil {
		return nil, nil, err
	}
	b, err := describe.Find(p, nameOrVersion)
	return p, b, err
}

// findBundle returns a whole bundle.
func (v *Version) findBundle(packageName, nameOrVersion string) (*catalog.Bundle, error) {
	p, light, err := v.findLightBundle(packageName, nameOrVersion)
	if err != nil {
		return nil, err
	}
	return v.Bundle(p.Name, light.Name)
}

// GetCatalog implements the service.
func (c *Catalog) GetCatalog(ctx context.Context, _ *catalogv1.GetCatalogRequest) (*catalogv1.Catalog, error) {
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.Catalog, error) {
		summaries, err := v.Summaries()
		if err != nil {
			return nil, err
		}
		return &catalogv1.Catalog{
			Digest:       v.Digest(),
			PackageCount: int32(len(summaries)),
			BundleCount:  store.BundleCount(summaries),
			Categories:   search.CountCategories(summaries),
			Kinds:        search.CountKinds(summaries),
		}, nil
	})
}

// GetPackage implements the service.
func (c *Catalog) GetPackage(ctx context.Context, request *catalogv1.GetPackageRequest) (*catalogv1.Package, error) {
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.Package, error) {
		return v.getPackage(request.GetPackage(), request.GetBrief())
	})
}

func (v *Version) getPackage(name string, isBrief bool) (*catalogv1.Package, error) {
	light, err := v.light()
	if err != nil {
		return nil, err
	}
	p, err := v.findPackage(name)
	if err != nil {
		return nil, err
	}
	summary, err := v.Summary(name)
	if err != nil {
		return nil, err
	}
	described := &catalogv1.Package{
		Name:     name,
		Summary:  summary,
		Channels: describe.ChannelSummaries(p),
		Versions: describe.Versions(p),
	}
	if isBrief {
		return described, nil
	}

	described.DefaultBundle, err = v.describeBundle(p, p.Head())
	if err != nil {
		return nil, err
	}
	light.relations().AddTo(described.GetDefaultBundle())
	return described, nil
}

// GetIcon implements the service.
func (c *Catalog) GetIcon(ctx context.Context, request *catalogv1.GetIconRequest) (*catalogv1.Icon, error) {
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.Icon, error) {
		p := &catalog.Package{Name: request.GetPackage()}
		if err := v.AddIconAndDescription(p); err != nil {
			return nil, err
		}
		if p.Icon == nil || len(p.Icon.Data) == 0 {
			return nil, status.Errorf(codes.NotFound, "package %q has no icon", p.Name)
		}
		return &catalogv1.Icon{MediaType: p.Icon.MediaType, Data: p.Icon.Data}, nil
	})
}

// GetChannel implements the service.
func (c *Catalog) GetChannel(ctx context.Context, request *catalogv1.GetChannelRequest) (*catalogv1.Channel, error) {
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.Channel, error) {
		p, err := v.findPackage(request.GetPackage())
		if err != nil {
			return nil, err
		}
		return describe.Channel(p, request.GetChannel())
	})
}

// GetUpgradePath implements the service.
func (c *Catalog) GetUpgradePath(
	ctx context.Context, request *catalogv1.GetUpgradePathRequest,
) (*catalogv1.UpgradePath, error) {
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.UpgradePath, error) {
		if request.GetFrom() == "" {
			return nil, invalid("from is required")
		}
		p, err := v.findPackage(request.GetPackage())
		if err != nil {
			return nil, err
		}
		path, err := describe.UpgradePath(p, request)
		if err != nil || !request.GetWithChanges() {
			return path, err
		}
		path.Changes, err = v.changes(p.Name, path.GetFrom(), path.GetTo())
		return path, err
	})
}

func (v *Version) changes(packageName, from, to string) ([]*catalogv1.Change, error) {
	before, err := v.Bundle(packageName, from)
	if err != nil {
		return nil, err
	}
	after, err := v.Bundle(packageName, to)
	if err != nil {
		return nil, err
	}
	return describe.Changes(before, after)
}
