package reconciler

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/spelling"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/engine"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
)

type (
	// A Plan is the change to one package in one namespace.
	Plan = plan.Plan
	// A Step is one object of a [Plan].
	Step = plan.Step
)

// Totals counts steps, as in "3 to update, 1 to delete, 6 unchanged".
func Totals(steps []Step) string { return plan.Totals(steps) }

// A Cluster is a short-lived view of one cluster, for a command. It needs an administrator's rights.
type Cluster struct {
	engine  *engine.Engine
	options ClusterOptions
}

// ClusterOptions says how a [Cluster] reads catalogs.
type ClusterOptions struct {
	Registry
	// Catalogs stand in for the CatalogSources of their names.
	Catalogs map[string]*catalogclient.Client
	// Open reaches any other CatalogSource. Its image has been rewritten for the controller's mirrors.
	Open func(context.Context, v1alpha1.CatalogSourceSpec) (*catalogclient.Client, error)
	// Diffs adds field-level diffs to plans.
	Diffs bool
}

// Connect reads a cluster's revisions and its controller's settings. Chandler need not be installed.
func Connect(ctx context.Context, config *rest.Config, options ClusterOptions) (*Cluster, error) {
	images, err := options.client()
	if err != nil {
		return nil, err
	}
	c, err := engine.NewClient(config)
	if err != nil {
		return nil, err
	}
	var published corev1.Secret
	var site engine.Site
	if err = c.Get(ctx, client.ObjectKey{Namespace: kube.Namespace, Name: engine.SiteSecret}, &published); err == nil {
		err = json.Unmarshal(published.Data[engine.SiteKey], &site)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	e, err := engine.New(ctx, config, site, images)
	if err != nil {
		return nil, err
	}
	e.Diffs = options.Diffs
	return &Cluster{e, options}, nil
}

// A Preview is what applying some files would do next.
type Preview struct {
	// Plans has dependencies first.
	Plans    []Plan                  `json:"plans"`
	Failures []*resolver.Explanation `json:"failures,omitempty"`
}

// Blocked reports whether anything cannot be resolved or applied.
func (p Preview) Blocked() bool {
	return len(p.Failures) > 0 || slices.ContainsFunc(p.Plans, func(plan Plan) bool { return len(plan.Blockers) > 0 })
}

func (c *Cluster) sources(ctx context.Context, declared *Declared) ([]engine.Source, error) {
	var list v1alpha1.CatalogSourceList
	if err := engine.List(ctx, c.engine.Client, &list); err != nil {
		return nil, err
	}
	all := engine.Overlay(list.Items, declared.CatalogSources)
	for i := range declared.Subscriptions {
		var implied v1alpha1.CatalogSource
		name := engine.Subscribe(&declared.Subscriptions[i]).Catalog
		if implied.Namespace, implied.Name = name.Namespace, name.Name; c.options.Catalogs[name.Name] != nil {
			all = engine.Overlay([]v1alpha1.CatalogSource{implied}, all)
		}
	}
	var sources []engine.Source
	for _, cs := range all {
		source := engine.Source{Name: engine.NameOf(&cs), Priority: cs.Spec.Priority, Secrets: cs.Spec.Secrets, Client: c.options.Catalogs[cs.Name]}
		if cs.Spec.Image = cmp.Or(cs.Status.Image, c.engine.Site.Mirrors.Rewrite(cs.Spec.Image)); source.Client == nil {
			if c.options.Open == nil || cs.Spec.Address+cs.Spec.Image == "" {
				continue
			}
			source.Client, source.Err = c.options.Open(ctx, cs.Spec)
		}
		if source.Err == nil {
			source.Snapshot, source.Err = source.Client.Snapshot(ctx)
		}
		if source.Err != nil {
			source.Err = fmt.Errorf("%w; if only the cluster can reach it, pass --catalog %s=SOURCE", source.Err, cs.Name)
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func (c *Cluster) survey(ctx context.Context, declared *Declared, sources []engine.Source) (*engine.Survey, error) {
	live, err := engine.Subscriptions(ctx, c.engine.Client)
	if err != nil {
		return nil, err
	}
	proposed := slices.Clone(declared.Subscriptions)
	for _, existing := range live {
		if i := slices.IndexFunc(proposed, func(s v1alpha1.Subscription) bool { return engine.NameOf(&s) == engine.NameOf(&existing) }); i >= 0 {
			proposed[i].Status = existing.Status
		}
	}
	return c.engine.Survey(ctx, engine.Question{
		Subscriptions: engine.Overlay(live, proposed), Sources: sources, OperatorGroups: declared.groups, HealthTimeout: DefaultHealthTimeout,
	})
}

// Plan writes nothing. Of an upgrade of several hops it plans the next.
func (c *Cluster) Plan(ctx context.Context, declared *Declared) (Preview, error) {
	sources, err := c.sources(ctx, declared)
	if err != nil {
		return Preview{}, err
	}
	return c.plan(ctx, declared, sources)
}

func (c *Cluster) plan(ctx context.Context, declared *Declared, sources []engine.Source) (Preview, error) {
	var preview Preview
	survey, err := c.survey(ctx, declared, sources)
	if err != nil {
		return preview, err
	}
	if preview.Plans, err = c.planTakeovers(ctx, survey); err != nil {
		return preview, err
	}
	planned := func(owner kube.Owner) bool {
		return slices.ContainsFunc(preview.Plans, func(p Plan) bool { return p.Namespace == owner.Namespace && p.Package == owner.Package })
	}
	for i := range declared.Subscriptions {
		name := engine.NameOf(&declared.Subscriptions[i])
		sub := survey.Subscription(name)
		if _, failure := survey.Outcome(name); failure != nil {
			preview.Failures = append(preview.Failures, failure)
		}
		if group, pending := survey.Pending(name); !survey.Inherits(name) && pending && !planned(kube.Owner{Namespace: group.Choices[0].Subscription.Namespace, Package: group.Choices[0].Bundle.Package}) {
			change, err := c.engine.PlanGroup(ctx, survey, group, sub)
			if err != nil {
				return preview, err
			}
			for _, p := range change.Plans {
				preview.Plans = append(preview.Plans, p.Plan)
			}
		}
		latest := c.engine.Store.Latest(kube.OwnerOf(sub))
		if settings, reason := c.engine.Outdated(survey, sub, latest); reason != "" && !planned(kube.OwnerOf(sub)) {
			update, err := c.engine.PlanUpdate(ctx, sub, latest, settings, reason)
			if err != nil {
				return preview, err
			}
			preview.Plans = append(preview.Plans, update.Plan)
		}
	}
	return preview, nil
}

// planTakeovers plans what the controller does as it starts where OLM was, whatever the files hold.
func (c *Cluster) planTakeovers(ctx context.Context, survey *engine.Survey) ([]Plan, error) {
	plans := []Plan{}
	if retirement, err := c.engine.RetireOLM(ctx); err != nil {
		return nil, err
	} else if retirement.Changes() {
		plans = append(plans, retirement)
	}
	for i := range survey.Subscriptions {
		if sub := &survey.Subscriptions[i]; survey.Inherits(engine.NameOf(sub)) && !sub.Spec.Paused {
			takeover, err := c.engine.PlanTakeover(ctx, survey, sub)
			if err != nil {
				return nil, err
			}
			plans = append(plans, takeover.Plan)
		}
	}
	return plans, nil
}

// find returns the Subscription of a name or, failing that, of a package. With neither it takes the only one.
func (c *Cluster) find(ctx context.Context, namespace, name string) (*v1alpha1.Subscription, error) {
	subscriptions, err := engine.Subscriptions(ctx, c.engine.Client, client.InNamespace(namespace))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, s := range subscriptions {
		names = append(names, s.Name)
	}
	i := slices.Index(names, name)
	if i < 0 {
		i = slices.IndexFunc(subscriptions, func(s v1alpha1.Subscription) bool { return s.Spec.Package == name || name == "" && len(names) == 1 })
	}
	switch {
	case i >= 0:
		return &subscriptions[i], nil
	case len(names) == 0:
		return nil, notFound{fmt.Errorf("namespace %s has no Subscription; choose another with -n", namespace)}
	case name == "":
		return nil, fmt.Errorf("name one of the Subscriptions in %s: %s", namespace, strings.Join(names, ", "))
	default:
		return nil, notFound{fmt.Errorf("namespace %s has no Subscription %q%s", namespace, name, spelling.Hint(name, names))}
	}
}

type notFound struct{ error }
