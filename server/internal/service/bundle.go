package service

import (
	"context"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/describe/instructions"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// maxFieldDepth is beyond any real schema. Each level is decoded anew.
const maxFieldDepth = 32

// GetBundle implements the service.
func (c *Catalog) GetBundle(ctx context.Context, request *catalogv1.GetBundleRequest) (*catalogv1.Bundle, error) {
	if len(describe.FieldPath(request.GetFieldPath())) > maxFieldDepth {
		return nil, invalid("field_path has more than %d names", maxFieldDepth)
	}
	if len(request.GetFieldPath()) > 0 && request.GetExplain() == "" {
		return nil, invalid("field_path needs explain, to name the kind")
	}
	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.Bundle, error) { return v.getBundle(ctx, request) })
}

func (v *Version) getBundle(ctx context.Context, request *catalogv1.GetBundleRequest) (*catalogv1.Bundle, error) {
	p, b, err := v.findLightBundle(request.GetPackage(), request.GetBundle())
	if err != nil {
		return nil, err
	}
	described, err := v.describeBundle(p, b)
	if err != nil {
		return nil, err
	}

	if request.GetExplain() != "" {
		whole, err := v.Bundle(p.Name, b.Name)
		if err != nil {
			return nil, err
		}
		described.Schema, err = describe.Schema(whole, request.GetExplain(), request.GetFieldPath())
		if err != nil {
			return nil, err
		}
	}
	if request.GetBrief() {
		return described, nil
	}
	return described, v.addContext(ctx, described, request)
}

// describeBundle takes a light package and bundle. The description of the default head is stored.
func (v *Version) describeBundle(p *catalog.Package, b *catalog.Bundle) (*catalogv1.Bundle, error) {
	if b != p.Head() {
		return v.DescribeBundle(p, b.Name)
	}
	detail, err := v.Detail(p.Name)
	return detail.GetDefaultBundle(), err
}

// addContext adds what depends on the rest of the catalog.
func (v *Version) addContext(ctx context.Context, b *catalogv1.Bundle, request *catalogv1.GetBundleRequest) error {
	light, err := v.light()
	if err != nil {
		return err
	}
	light.relations().AddTo(b)

	p := light.Package(b.GetPackage())
	bundle := p.Bundle(b.GetName())
	b.Channel, err = instructions.ChannelFor(p, bundle, request.GetChannel())
	if err != nil {
		return err
	}
	b.Instructions, err = instructions.For(ctx, instructions.Request{
		Package:   p,
		Bundle:    bundle,
		Index:     light.index,
		Described: b,
		Channel:   b.GetChannel(),
		Pinned:    request.GetPinned(),
	})
	return err
}
