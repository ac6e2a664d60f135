package reconciler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
	"github.com/chandler-dev/chandler/reconciler/internal/relay"
)

// The questions that are for no one catalog. Their requests and replies are JSON.
const (
	askCatalogs = "catalogs"
	askHistory  = "history"
	askPlan     = "plan"
)

// A planRequest is that of askPlan. Its reply is a [Preview].
type planRequest struct {
	Subscriptions []v1alpha1.Subscription `json:"subscriptions"`
	Diffs         bool                    `json:"diffs,omitempty"`
}

// browsingMethods are passed on to a catalog's server as they are.
var browsingMethods = []string{
	catalogv1.CatalogService_ListPackages_FullMethodName,
	catalogv1.CatalogService_GetPackage_FullMethodName,
	catalogv1.CatalogService_GetChannel_FullMethodName,
	catalogv1.CatalogService_GetUpgradePath_FullMethodName,
}

// freshPatience is how long a question waits for a catalog's latest content, before the last good one has to do.
const freshPatience = 2 * time.Second

// An answerer replies to commands, with the controller's rights. So it tells only of the namespace that asks.
type answerer struct {
	*parts
	commands *Cluster
}

func (a answerer) answer(ctx context.Context, namespace string, q query.Question) ([]byte, error) {
	switch q.Method {
	case askCatalogs:
		var names []resolver.Name
		for _, c := range a.visibleFrom(namespace) {
			names = append(names, c.Name)
		}
		return json.Marshal(names)
	case askHistory:
		return json.Marshal(historyOf(a.store.Record(install.Owner{Namespace: namespace, Package: string(q.Request)})))
	case askPlan:
		return a.plan(ctx, namespace, q.Request)
	}

	for _, c := range a.visibleFrom(namespace) {
		if c.Name.String() == q.Catalog {
			return a.call(ctx, c, q)
		}
	}
	return nil, status.Errorf(codes.NotFound, "namespace %s sees no catalog %q", namespace, q.Catalog)
}

// visibleFrom returns the catalogs that a namespace may subscribe to, those of higher priority first.
// The ClusterCatalogs follow, whose content anyone in the cluster can read.
func (a answerer) visibleFrom(namespace string) []install.Catalog {
	all := a.catalogs.Catalogs()
	slices.SortStableFunc(all, func(a, b install.Catalog) int { return cmp.Compare(b.Priority, a.Priority) })
	var sources, clusterCatalogs []install.Catalog
	for _, c := range all {
		switch c.Name.Namespace {
		case "":
			clusterCatalogs = append(clusterCatalogs, c)
		case namespace, kube.Namespace:
			sources = append(sources, c)
		}
	}
	return append(sources, clusterCatalogs...)
}

// call answers one of the catalog API's.
func (a answerer) call(ctx context.Context, source install.Catalog, q query.Question) ([]byte, error) {
	if source.Client != nil && slices.Contains(browsingMethods, q.Method) {
		return passOn(ctx, source, q)
	}
	// Chandler's own server tells more of a bundle than a snapshot does.
	if source.Client != nil && q.Method == catalogv1.CatalogService_GetBundle_FullMethodName {
		reply, err := passOn(ctx, source, q)
		if status.Code(err) != codes.Unimplemented {
			return reply, err
		}
	}
	// Somebody who has just published a version expects to see it.
	if q.Method != catalogv1.CatalogService_GetBundle_FullMethodName {
		source = refreshed(ctx, source)
	}
	if source.Snapshot == nil {
		return nil, status.Error(codes.Unavailable, source.Err.Error())
	}

	content := relay.Content{
		Catalog: source.Snapshot.Catalog,
		Digest:  source.Snapshot.Digest,
		Manifests: func(ctx context.Context, b *catalog.Bundle) ([]catalog.Manifest, error) {
			whole, err := a.commands.fetcher.Fetch(ctx, source, install.ContentOf(source, b))
			if err != nil {
				return nil, err
			}
			return whole.Manifests, nil
		},
		Describe: func(ctx context.Context, b *catalog.Bundle) (*catalogv1.Bundle, error) {
			return source.Client.Describe(ctx, source.Snapshot, b)
		},
	}
	return relay.Serve(content)(ctx, q.Method, q.Request)
}

func refreshed(ctx context.Context, source install.Catalog) install.Catalog {
	if source.Client == nil {
		return source
	}
	ctx, cancel := context.WithTimeout(ctx, freshPatience)
	defer cancel()
	if latest, err := source.Client.Snapshot(ctx); err == nil {
		source.Snapshot = latest
	}
	return source
}

// passOn needs no type for a message, since one with no fields keeps all that it does not know.
func passOn(ctx context.Context, source install.Catalog, q query.Question) ([]byte, error) {
	var request, reply emptypb.Empty
	if err := proto.Unmarshal(q.Request, &request); err != nil {
		return nil, err
	}
	if err := source.Client.Conn().Invoke(ctx, q.Method, &request, &reply); err != nil {
		return nil, err
	}
	return protowire.AppendBytes(nil, reply.ProtoReflect().GetUnknown()), nil
}

// plan is for a tenant. Its dry runs are the installing account's, so they show no more than a Subscription would.
func (a answerer) plan(ctx context.Context, namespace string, data []byte) ([]byte, error) {
	if a.api.Account(namespace) == "" {
		const format = "namespace %s has no installing account, so only an administrator may plan there; " +
			"ask for an OperatorGroup with serviceAccountName"
		return nil, fmt.Errorf(format, namespace)
	}
	var request planRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	for i := range request.Subscriptions {
		request.Subscriptions[i].Namespace = namespace
	}

	catalogs := a.catalogs.Catalogs()
	for i, c := range catalogs {
		if c.Name.Namespace == namespace || c.Name.Namespace == kube.Namespace {
			catalogs[i] = refreshed(ctx, c)
		}
	}
	declared := &Declared{Subscriptions: request.Subscriptions, isTenants: true}
	preview, err := a.commands.preview(ctx, declared, catalogs, request.Diffs)
	if err != nil {
		return nil, err
	}
	for _, p := range preview.Plans {
		// An upgrade may need one in another namespace, whose objects were read with other rights.
		for i := range p.Steps {
			if p.Namespace != namespace {
				p.Steps[i].Diff = ""
			}
		}
	}
	return json.Marshal(preview)
}
