package reconciler

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	catalogclient "github.com/chandler-dev/chandler/client"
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
	// templates holds the limits on rendering charts, which all of its plans share.
	templates *change.Templates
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
	return &Cluster{
		cluster:   cluster,
		fetcher:   fetcher,
		options:   options,
		isTenant:  isTenant,
		templates: change.NewTemplates(),
	}, nil
}

// IsTenant reports whether the user lacks an administrator's rights.
func (c *Cluster) IsTenant() bool { return c.isTenant }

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
	planner := newPlanner(c.cluster, store, c.fetcher.Site, c.templates)
	planner.Diffs = c.options.Diffs
	return planner, nil
}

// accounts returns what a planner has as its Account: the one that installs in each namespace now.
func (c *Cluster) accounts(ctx context.Context) (func(namespace string) string, error) {
	view, err := olmv0.ReadView(ctx, c.cluster, nil, nil)
	if err != nil {
		return nil, err
	}
	return view.Account, nil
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

// A target is one install that a command is about.
type target struct {
	change.Planner
	owner install.Owner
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
	if errFind == nil {
		return target{Planner: planner, owner: sub.owner()}, nil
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

// checkIsRecorded is [checkRecord] for a command that deletes a requester, which may be the only link to what runs.
func checkIsRecorded(store *revision.Store, sub requester) error {
	if err := checkRecord(store, sub.request()); err != nil {
		return err
	}
	if store.Latest(sub.owner()) == nil && sub.request().Reported.Bundle != "" {
		return fmt.Errorf("%s has not been taken over from OLM yet; chandler status says why", sub.Status.InstalledCSV)
	}
	return nil
}
