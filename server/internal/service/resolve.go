package service

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/describe"
	"github.com/chandler-dev/chandler/internal/format/kubeversion"
	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

const (
	maxResolveItems = 500
	// maxResolveTime is for a whole request, which may hold many searches with a budget each.
	maxResolveTime   = 20 * time.Second
	defaultNamespace = "operators"
)

// catalogName is what the resolver's explanations call the served catalog.
var catalogName = resolver.Name{Name: "catalog"}

// Resolve implements the service.
func (c *Catalog) Resolve(ctx context.Context, request *catalogv1.ResolveRequest) (*catalogv1.ResolveResponse, error) {
	subscriptions := len(request.GetSubscriptions())
	installed := len(request.GetInstalled())
	if subscriptions == 0 || subscriptions > maxResolveItems || installed > maxResolveItems {
		return nil, invalid("give from 1 to %d subscriptions, and at most as many installed bundles", maxResolveItems)
	}
	if err := kubeversion.Check(request.GetCluster().GetVersion()); err != nil {
		return nil, invalid("cluster.version: %v", err)
	}

	return answer(ctx, c.Holder, func(v *Version) (*catalogv1.ResolveResponse, error) {
		light, err := v.light()
		if err != nil {
			return nil, err
		}
		converted, err := resolverRequest(request, light)
		if err != nil {
			return nil, err
		}
		result, err := resolveWithin(ctx, converted, maxResolveTime)
		if err != nil {
			return nil, err
		}

		reply := describe.Resolution(result)
		reply.Digest = v.Digest()
		return reply, nil
	})
}

func resolveWithin(ctx context.Context, request resolver.Request, limit time.Duration) (resolver.Result, error) {
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()

	result, err := resolver.Resolve(limited, request)
	if err != nil && ctx.Err() == nil {
		return result, status.Errorf(codes.ResourceExhausted,
			"the dry run passed its limit of %s; give fewer subscriptions, or use chandler resolve", limit)
	}
	return result, err
}

func resolverRequest(request *catalogv1.ResolveRequest, light lightCatalog) (resolver.Request, error) {
	subscriptions, err := resolverSubscriptions(request.GetSubscriptions())
	if err != nil {
		return resolver.Request{}, err
	}
	installed, err := resolverInstalled(request.GetInstalled(), light.Catalog)
	if err != nil {
		return resolver.Request{}, err
	}
	return resolver.Request{
		Catalogs:      []resolver.Catalog{{Name: catalogName, Index: light.index}},
		Cluster:       resolverCluster(request.GetCluster()),
		Subscriptions: subscriptions,
		Installed:     installed,
	}, nil
}

func resolverCluster(cluster *catalogv1.Cluster) resolver.Cluster {
	return resolver.Cluster{
		Version:        cluster.GetVersion(),
		Architectures:  cluster.GetArchitectures(),
		RuntimeClasses: cluster.GetRuntimeClasses(),
		Schedulers:     cluster.GetSchedulers(),
		APIs:           wire.Map(cluster.GetApis(), wire.FromAPI),
	}
}

func resolverSubscriptions(messages []*catalogv1.Subscription) ([]resolver.Subscription, error) {
	var subscriptions []resolver.Subscription
	taken := map[resolver.Name]bool{}
	for i, s := range messages {
		name := resolver.Name{
			Namespace: cmp.Or(s.GetNamespace(), defaultNamespace),
			Name:      cmp.Or(s.GetName(), s.GetPackage()),
		}
		if s.GetPackage() == "" || taken[name] {
			return nil, invalid("subscriptions[%d] needs a package, and a name that no other has", i)
		}
		taken[name] = true

		subscriptions = append(subscriptions, resolver.Subscription{
			Name:         name,
			Catalog:      catalogName,
			Package:      s.GetPackage(),
			Channel:      s.GetChannel(),
			Version:      s.GetVersion(),
			StartingCSV:  s.GetStartingCsv(),
			RuntimeClass: s.GetRuntimeClassName(),
			Scheduler:    s.GetSchedulerName(),
		})
	}
	return subscriptions, nil
}

func resolverInstalled(messages []*catalogv1.InstalledBundle, c *catalog.Catalog) ([]resolver.Installed, error) {
	var installed []resolver.Installed
	for _, message := range messages {
		p := c.Package(message.GetPackage())
		if p == nil {
			return nil, fmt.Errorf("package %q %w", message.GetPackage(), catalog.ErrNotFound)
		}
		b, err := describe.Find(p, message.GetBundle())
		if err != nil {
			return nil, err
		}
		installed = append(installed, resolver.Installed{
			Namespace:     cmp.Or(message.GetNamespace(), defaultNamespace),
			Bundle:        b,
			AllNamespaces: message.GetAllNamespaces(),
		})
	}
	return installed, nil
}
