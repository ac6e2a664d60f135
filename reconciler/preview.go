package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/adapters"
	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/change"
	"github.com/chandler-dev/chandler/reconciler/internal/decide"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

type (
	// A Plan is the change to one package in one namespace.
	Plan = plan.Plan
	// A Step is one object of a [Plan].
	Step = plan.Step
)

// Totals counts steps, as in "3 to update, 1 to delete, 6 unchanged".
func Totals(steps []Step) string { return plan.Totals(steps) }

// A Preview is what applying some files would do next.
type Preview struct {
	// Plans has dependencies first.
	Plans    []Plan                  `json:"plans"`
	Failures []*resolver.Explanation `json:"failures,omitempty"`
	// Warnings are about no one plan, and block nothing.
	Warnings []string `json:"warnings,omitempty"`
}

// Blocked reports whether anything cannot be resolved or applied.
func (p Preview) Blocked() bool {
	hasBlockers := func(plan Plan) bool { return len(plan.Blockers) > 0 }
	return len(p.Failures) > 0 || slices.ContainsFunc(p.Plans, hasBlockers)
}

func (p Preview) covers(owner install.Owner) bool {
	return slices.ContainsFunc(p.Plans, func(plan Plan) bool {
		return plan.Namespace == owner.Namespace && plan.Package == owner.Package
	})
}

// upgradeOf returns the version that an install is upgraded from. It is empty if that is not planned.
func (p Preview) upgradeOf(owner install.Owner) string {
	for _, plan := range p.Plans {
		if plan.Namespace == owner.Namespace && plan.Package == owner.Package && plan.From != plan.To {
			return plan.From
		}
	}
	return ""
}

// Plan changes nothing. Of an upgrade of several hops it plans the next.
func (c *Cluster) Plan(ctx context.Context, declared *Declared) (Preview, error) {
	declared, err := c.asApplied(ctx, declared)
	if err != nil {
		return Preview{}, err
	}
	if c.isTenant {
		return c.askForPlan(ctx, declared)
	}
	catalogs, err := c.readCatalogs(ctx, declared)
	if err != nil {
		return Preview{}, err
	}
	preview, err := c.preview(ctx, declared, catalogs, c.options.Diffs)
	if err != nil {
		return Preview{}, err
	}
	preview.Warnings = append(preview.Warnings, c.warnOfUnusedCatalogs(catalogs)...)
	return preview, c.noteStored(ctx, declared, preview)
}

// A previewer is one preview being made.
type previewer struct {
	*Cluster
	planner  change.Planner
	snapshot *decide.Snapshot
	preview  Preview
	// existing has the namespaces that are known to exist, or that the files add.
	existing sets.Set[string]
}

// preview takes the controller's own steps, up to where that would record a revision.
func (c *Cluster) preview(
	ctx context.Context, declared *Declared, catalogs []install.Catalog, diffs bool,
) (Preview, error) {
	v0, err := olmv0.ReadView(ctx, c.cluster, declared.Subscriptions, declared.groups)
	if err != nil {
		return Preview{}, err
	}
	view, err := adapters.WithExtensions(ctx, c.cluster, v0, declared.ClusterExtensions)
	if err != nil {
		return Preview{}, err
	}
	planner, err := c.planner(ctx)
	if err != nil {
		return Preview{}, err
	}
	planner.Diffs = diffs
	planner.Requests = view.Requests
	planner.NewNamespaces = declared.namespaces()
	facts, err := decide.ReadFacts(ctx, c.cluster, planner.Store, planner.Site)
	if err != nil {
		return Preview{}, err
	}
	snapshot := &decide.Snapshot{Site: planner.Site, Catalogs: catalogs, Facts: facts, Now: time.Now()}
	// Its errors are those of single takeovers, and their plans tell of them.
	_ = snapshot.ReadRequests(ctx, view)
	snapshot.ReadRecords(planner.Store)
	decisions, err := decide.Decide(ctx, snapshot)
	if err != nil {
		return Preview{}, err
	}

	p := &previewer{
		Cluster:  c,
		planner:  planner,
		snapshot: snapshot,
		preview:  Preview{Plans: []Plan{}},
		existing: sets.New(planner.NewNamespaces...),
	}
	if !declared.isTenants {
		if err := p.addTakeovers(ctx, decisions); err != nil {
			return Preview{}, err
		}
	}
	index := declared.index()
	for _, decision := range decisions {
		if !index.has(decision.Request.Name()) {
			continue
		}
		if err := p.add(ctx, decision); err != nil {
			return Preview{}, err
		}
	}
	return p.preview, nil
}

// addTakeovers plans what the controller does as it starts where OLM was, whatever the files hold.
func (p *previewer) addTakeovers(ctx context.Context, decisions []*install.Decision) error {
	retirement, err := olmv0.PlanRetirement(ctx, p.cluster)
	if err != nil {
		return err
	}
	if retirement.Changes() {
		sources, err := p.listCatalogSources(ctx)
		if err != nil {
			return err
		}
		retirement.Notes = append(retirement.Notes, catalogsource.MoveWarnings(sources)...)
		p.preview.Plans = append(p.preview.Plans, retirement)
	}

	retirement, err = olmv1.PlanRetirement(ctx, p.cluster)
	if err != nil {
		return err
	}
	if retirement.Changes() {
		p.preview.Plans = append(p.preview.Plans, retirement)
	}

	for _, decision := range decisions {
		if decision.Unread != nil {
			p.preview.Plans = append(p.preview.Plans, blockedPlan(decision.Request, decision.Unread))
		}
		if decision.Inherited == nil || decision.Request.Paused {
			continue
		}
		b, err := p.inheritedBundle(ctx, decision)
		if err != nil {
			return err
		}
		takeover, err := p.planner.Takeover(ctx, decision, b)
		if err != nil {
			return err
		}
		p.preview.Plans = append(p.preview.Plans, takeover.Plan)
	}
	return nil
}

func (p *previewer) inheritedBundle(ctx context.Context, decision *install.Decision) (*catalog.Bundle, error) {
	if decision.Inherited.Release == nil {
		return olmv0.ReadBundle(ctx, p.cluster, decision.Request)
	}
	return p.fetcher.Fetch(ctx, install.Catalog{}, decision.Inherited.Content())
}

// add plans what one decision leads to, unless an earlier one has brought that about.
func (p *previewer) add(ctx context.Context, decision *install.Decision) error {
	request := decision.Request
	if err := checkRecord(p.planner.Store, request); err != nil {
		p.preview.Plans = append(p.preview.Plans, blockedPlan(request, err))
		return nil
	}
	if err := p.warnOfWaits(ctx, request); err != nil {
		return err
	}
	if decision.Failure != nil {
		p.preview.Failures = append(p.preview.Failures, decision.Failure)
	}
	if len(decision.Changes) > 0 && !p.preview.covers(decision.Changes[0].Owner()) {
		if err := p.addGroup(ctx, decision); err != nil {
			return err
		}
	}
	if p.preview.covers(request.Owner) {
		return nil
	}

	update, err := p.planner.Update(ctx, decision, p.planner.Store.Latest(request.Owner))
	if err != nil {
		return err
	}
	if update != nil {
		p.preview.Plans = append(p.preview.Plans, update.Plan)
	}
	return nil
}

// warnOfWaits tells what would keep a request from being carried out, although no plan shows it.
func (p *previewer) warnOfWaits(ctx context.Context, request *install.Request) error {
	if request.Paused {
		const format = "%s is paused, so any change to it takes effect only when you unset spec.paused"
		p.preview.Warnings = append(p.preview.Warnings, fmt.Sprintf(format, request.Name()))
	}

	namespace := request.Name().Namespace
	if namespace == "" || p.existing.Has(namespace) {
		return nil
	}
	isMissing, err := p.lacksNamespace(ctx, namespace)
	if err != nil {
		return err
	}
	if !isMissing {
		p.existing.Insert(namespace)
		return nil
	}
	const format = "the namespace of %s does not exist; create it, or add a Namespace to the file"
	p.preview.Warnings = append(p.preview.Warnings, fmt.Sprintf(format, request.Name()))
	return nil
}

func (p *previewer) addGroup(ctx context.Context, decision *install.Decision) error {
	var bundles []*catalog.Bundle
	for _, c := range decision.Changes {
		b, err := p.fetcher.Fetch(ctx, p.snapshot.Catalog(c.Content.Catalog), c.Content)
		if err != nil {
			return err
		}
		bundles = append(bundles, b)
	}
	proposal, err := p.planner.Group(ctx, decision, bundles)
	if err != nil {
		return err
	}
	errWindow := decision.CheckWindows(p.snapshot.Now)
	noteWindow(proposal.Changes[len(proposal.Changes)-1], errWindow)
	if errWindow != nil || proposal.Manual {
		if err := p.noteSettings(ctx, decision, proposal); err != nil {
			return err
		}
	}
	for _, prepared := range proposal.Changes {
		p.preview.Plans = append(p.preview.Plans, prepared.Plan)
	}
	return nil
}

// noteSettings tells, in the plan of an upgrade that may have to wait, of new settings that will not.
func (p *previewer) noteSettings(ctx context.Context, decision *install.Decision, proposal *change.Proposal) error {
	owner := decision.Request.Owner
	current := p.planner.Store.Latest(owner)
	own := slices.IndexFunc(proposal.Changes, func(c *change.Prepared) bool { return c.Revision.Owner == owner })
	if current == nil || own < 0 {
		return nil
	}

	update, err := p.planner.Update(ctx, decision, current)
	if _, isBlocked := errors.AsType[*install.BlockedError](err); isBlocked || errors.Is(err, revision.ErrContentLost) {
		// The settings cannot be applied to the version that runs.
		return nil
	}
	if err != nil {
		return err
	}
	if update != nil && update.Changes() && len(update.Blockers) == 0 {
		const format = "if the upgrade has to wait, the new settings are applied to %s in the meantime: %s"
		upgrade := proposal.Changes[own]
		upgrade.Notes = append(upgrade.Notes, fmt.Sprintf(format, current.Bundle.Version, Totals(update.Steps)))
	}
	return nil
}

// noteWindow tells in a plan why it would not start now, if it would not.
func noteWindow(prepared *change.Prepared, errWindow error) {
	if blocked, ok := errors.AsType[*install.BlockedError](errWindow); ok {
		prepared.Blockers = append(prepared.Blockers, blocked.Reasons...)
	} else if errWindow != nil {
		prepared.Notes = append(prepared.Notes, errWindow.Error())
	}
}

// blockedPlan stands for an install whose record, Chandler's or OLM's, cannot be read.
func blockedPlan(request *install.Request, cause error) Plan {
	return Plan{
		Namespace:    request.Owner.Namespace,
		Package:      request.Owner.Package,
		Subscription: request.Object.Name,
		From:         request.Reported.Bundle,
		To:           request.Reported.Bundle,
		Reason:       "its record cannot be read",
		Blockers:     []string{cause.Error()},
	}
}
