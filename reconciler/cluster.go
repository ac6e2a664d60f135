package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// A Cluster is a short-lived view of one cluster, for a command. Without an administrator's
// rights it can plan, apply, approve and report, by asking the controller.
type Cluster struct {
	cluster *kube.Connection
	fetcher fetch.Fetcher
	options ClusterOptions
	// isTenant is set for a user who may not read the controller's Secrets.
	isTenant bool
}

// ClusterOptions says how a [Cluster] reads catalogs.
type ClusterOptions struct {
	Registry
	// Catalogs stand in for the CatalogSources of their names.
	Catalogs map[string]*catalogclient.Client
	// Open reaches any other CatalogSource that the controller cannot be asked for, as a rule with
	// [catalogclient.Dial]. Its image has been rewritten for the controller's mirrors.
	// If Open is nil, all but Catalogs are left out.
	Open func(context.Context, v1alpha1.CatalogSourceSpec) (*catalogclient.Client, error)
	// Diffs adds field-level diffs to plans.
	Diffs bool
}

// Connect reads a cluster's controller's settings. Chandler need not be installed.
func Connect(ctx context.Context, config *rest.Config, options ClusterOptions) (*Cluster, error) {
	images, err := options.client()
	if err != nil {
		return nil, err
	}
	cluster, err := kube.Connect(config, olmv0.Scheme())
	if err != nil {
		return nil, err
	}
	site, err := readSite(ctx, cluster)
	isTenant := apierrors.IsForbidden(err)
	if err != nil && !isTenant {
		return nil, err
	}
	fetcher := fetch.Fetcher{Secrets: cluster, Registry: images, Site: site}
	return &Cluster{cluster: cluster, fetcher: fetcher, options: options, isTenant: isTenant}, nil
}

// IsTenant reports whether the user lacks an administrator's rights.
func (c *Cluster) IsTenant() bool { return c.isTenant }

// allSubscriptions returns those of every namespace, for a command that only an administrator can run.
func (c *Cluster) allSubscriptions(ctx context.Context) ([]v1alpha1.Subscription, error) {
	if c.isTenant {
		return nil, errNeedsAdministrator
	}
	return olmv0.ListSubscriptions(ctx, c.cluster)
}

// planner returns one that has the revisions as they are now. It is called after Subscriptions
// are read, so that no status names a revision that the store has yet to see.
func (c *Cluster) planner(ctx context.Context) (change.Planner, error) {
	if c.isTenant {
		return change.Planner{}, errNeedsAdministrator
	}
	store := revision.NewStore(c.cluster, func(install.Owner) {})
	if err := store.Load(ctx); err != nil {
		return change.Planner{}, err
	}
	planner := newPlanner(c.cluster, store, c.fetcher.Site)
	planner.Diffs = c.options.Diffs
	return planner, nil
}

// requestsOf returns what a planner has as its Requests.
func requestsOf(subscriptions []v1alpha1.Subscription) func() []*install.Request {
	var requests []*install.Request
	for i := range subscriptions {
		requests = append(requests, olmv0.RequestOf(&subscriptions[i]))
	}
	return func() []*install.Request { return requests }
}

// subscriptionsOf returns those of some Subscriptions that ask for one install.
func subscriptionsOf(subscriptions []v1alpha1.Subscription, owner install.Owner) []*v1alpha1.Subscription {
	var found []*v1alpha1.Subscription
	for i := range subscriptions {
		if olmv0.OwnerOf(&subscriptions[i]) == owner {
			found = append(found, &subscriptions[i])
		}
	}
	return found
}

func (c *Cluster) checkHasChandler() error {
	served, _, err := c.cluster.Scope(subscriptionKind)
	if err != nil {
		return err
	}
	if !served {
		return errors.New("the cluster does not have Chandler; install it with chandler manifests")
	}
	return nil
}

// checkControllerIsCurrent is for a command that stores revisions.
func checkControllerIsCurrent(site install.Site) error {
	if site.RevisionFormat < revision.Format {
		return errors.New("the controller is older than this command, and could not read the revision; " +
			"upgrade the controller first, or use the command of its version")
	}
	return nil
}

// A notFoundError says that a namespace has no such Subscription.
type notFoundError struct{ error }

// find returns the Subscription of a name or, failing that, of a package. With no name it takes the only one.
func (c *Cluster) find(ctx context.Context, namespace, name string) (*v1alpha1.Subscription, error) {
	subscriptions, err := olmv0.ListSubscriptions(ctx, c.cluster, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	var names, packages []string
	for _, sub := range subscriptions {
		names = append(names, sub.Name)
		packages = append(packages, sub.Spec.Package)
	}

	switch {
	case len(names) == 0:
		return nil, notFoundError{fmt.Errorf("namespace %s has no Subscription; choose another with -n", namespace)}
	case name == "" && len(names) == 1:
		return &subscriptions[0], nil
	case name == "":
		return nil, fmt.Errorf("name one of the Subscriptions in %s: %s", namespace, strings.Join(names, ", "))
	}
	for _, candidates := range [][]string{names, packages} {
		if i := slices.Index(candidates, name); i >= 0 {
			return &subscriptions[i], nil
		}
	}
	hint := spelling.Hint(name, names)
	return nil, notFoundError{fmt.Errorf("namespace %s has no Subscription %q%s", namespace, name, hint)}
}

// A target is one install that a command is about.
type target struct {
	change.Planner
	owner install.Owner
	// sub is nil for a package that is installed and has no Subscription.
	sub *v1alpha1.Subscription
}

// findInstall is [Cluster.find], but also finds a package that is installed and has no Subscription.
func (c *Cluster) findInstall(ctx context.Context, namespace, name string) (target, error) {
	sub, errFind := c.find(ctx, namespace, name)
	if errFind != nil && !errors.As(errFind, &notFoundError{}) {
		return target{}, errFind
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return target{}, err
	}
	if sub != nil {
		return target{Planner: planner, owner: olmv0.OwnerOf(sub), sub: sub}, nil
	}
	orphan := install.Owner{Namespace: namespace, Package: name}
	if planner.Store.Latest(orphan) == nil {
		return target{}, errFind
	}
	return target{Planner: planner, owner: orphan}, nil
}

// checkRecord fails if the revision in force is unreadable or lost, since a command would act on an older one.
func checkRecord(store *revision.Store, request *install.Request) error {
	if err := store.Record(request.Owner).Damage(); err != nil {
		return fmt.Errorf("%s: %w", request.Name(), err)
	}
	if err := store.Awaited(request); err != nil {
		return fmt.Errorf("%s: %w", request.Name(), err)
	}
	if store.IsLost(request) {
		return fmt.Errorf("%s: the record of revision %d is lost; chandler status says how its rebuilding stands",
			request.Name(), request.Reported.Applied)
	}
	return nil
}
