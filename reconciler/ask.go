package reconciler

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/query"
	"github.com/chandler-dev/chandler/reconciler/internal/relay"
)

const (
	// quickPatience is for a question that the controller answers from memory, so it tells whether one runs.
	quickPatience = 5 * time.Second
	slowPatience  = query.Patience + quickPatience
)

var errNeedsAdministrator = errors.New("this needs an administrator's rights, since it reads the Secrets in olm; " +
	"ask one to roll back or detach; to import or uninstall, a tenant can set spec.adopt or spec.deletionPolicy")

// ask puts a question whose reply is JSON.
func ask[Reply any](
	ctx context.Context, c *Cluster, namespace string, q query.Question, patience time.Duration,
) (Reply, error) {
	var reply Reply
	data, err := query.Ask(ctx, c.cluster, namespace, q, patience)
	if err != nil {
		return reply, err
	}
	err = json.Unmarshal(data, &reply)
	return reply, err
}

// A Catalog is one of a cluster's, read through its controller.
type Catalog struct {
	Name resolver.Name
	// Client needs only the API server. It gives snapshots and manifests and, if
	// the catalog's server is Chandler's, can search it and describe its packages.
	Client *catalogclient.Client
}

// Catalogs returns those that a namespace may subscribe to, the higher priorities first.
// The ClusterCatalogs follow them, with no namespace.
func (c *Cluster) Catalogs(ctx context.Context, namespace string) ([]Catalog, error) {
	names, err := ask[[]resolver.Name](ctx, c, namespace, query.Question{Method: askCatalogs}, quickPatience)
	if err != nil {
		return nil, err
	}
	var catalogs []Catalog
	for _, name := range names {
		handle := func(ctx context.Context, method string, request []byte) ([]byte, error) {
			q := query.Question{Method: method, Catalog: name.String(), Request: request}
			return query.Ask(ctx, c.cluster, namespace, q, slowPatience)
		}
		client, err := relay.Dial(name.String(), handle, catalogclient.WithStallTimeout(2*slowPatience))
		if err != nil {
			return nil, err
		}
		catalogs = append(catalogs, Catalog{Name: name, Client: client})
	}
	return catalogs, nil
}

// askForPlan has the controller plan for a tenant, a namespace at a time.
func (c *Cluster) askForPlan(ctx context.Context, declared *Declared) (Preview, error) {
	if len(declared.ClusterExtensions) > 0 || len(declared.ClusterCatalogs) > 0 {
		return Preview{}, errors.New("only an administrator may plan with a ClusterExtension or a ClusterCatalog; " +
			"give only Subscriptions")
	}
	if len(declared.groups) > 0 || len(declared.CatalogSources) > 0 || len(c.localCatalogs(declared)) > 0 {
		return Preview{}, errors.New("only an administrator may plan with an OperatorGroup, a CatalogSource or a " +
			"local catalog; give only Subscriptions")
	}

	whole := Preview{Plans: []Plan{}}
	for _, namespace := range sets.List(namespacesIn(declared)) {
		isElsewhere := func(sub v1alpha1.Subscription) bool { return sub.Namespace != namespace }
		request, err := json.Marshal(planRequest{
			Subscriptions: slices.DeleteFunc(slices.Clone(declared.Subscriptions), isElsewhere),
			Diffs:         c.options.Diffs,
		})
		if err != nil {
			return Preview{}, err
		}
		part, err := ask[Preview](ctx, c, namespace, query.Question{Method: askPlan, Request: request}, slowPatience)
		if err != nil {
			return Preview{}, fmt.Errorf("cannot plan in %s: %w", namespace, err)
		}
		whole.Plans = append(whole.Plans, part.Plans...)
		whole.Failures = append(whole.Failures, part.Failures...)
	}
	return whole, nil
}
