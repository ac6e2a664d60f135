package resolver

import (
	"context"

	"github.com/blang/semver/v4"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client/resolver/internal/sat"
	"github.com/chandler-dev/chandler/internal/format/kubeversion"
)

// A problem is a request, translated into the solver's variables and rules.
//
// Each installed package wishes to stay, in some version, and each Subscription wishes for its goal. A goal
// needs one of the Subscription's candidates. A candidate needs each of its demands, and a demand needs one
// of the candidates that meet it.
type problem struct {
	request Request
	matcher *matcher
	// kubeVersion is nil if the cluster's version is unknown.
	kubeVersion *semver.Version
	clusterAPIs map[catalog.GVK]bool
	// installedProvides holds the capabilities of all that is installed. It is nil until it is first needed.
	installedProvides map[string]bool
	// catalogsIn groups the catalogs by namespace.
	catalogsIn map[string][]*Catalog
	// clusterCatalogs is in order of name.
	clusterCatalogs []*Catalog
	namespaces      map[string]Namespace

	solver sat.Solver
	// nodes says what each variable stands for.
	nodes []node
	// wishes has the most important first.
	wishes []sat.Var

	slots      []*slot
	slotAt     map[slotKey]*slot
	candidates []*candidate
	// slotOptions is nil until it is first needed; see [problem.slotProviders].
	slotOptions *optionIndex
	// dependencyAt holds the candidates that are neither installed nor subscribed to.
	dependencyAt map[dependencyKey]*candidate
	// clusterWideDependencies holds those of them that would serve every namespace.
	clusterWideDependencies map[*catalog.Bundle][]*candidate
	anywhereAt              map[*catalog.Bundle]sat.Var
	demands                 []*demand
	demandAt                map[demandKey]*demand
	// capabilityOf says what the members of an exclusion share. It is empty if they share a package.
	capabilityOf map[*sat.Exclusion]string
	hasGaps      bool
	// refused explains the Subscriptions that failed before the search.
	refused []*Explanation
}

// A node says what a variable stands for. One of its pointers is set.
type node struct {
	stay, goal *slot
	candidate  *candidate
	demand     *demand
	gap        *gap
	anywhere   *catalog.Bundle
	// needs are those that the variable owns.
	needs []*need
}

// A need is a rule of the solver. If demand is set, the rule says that its owner has that requirement.
type need struct {
	*sat.Need
	demand *demand
	// requiredBy is the bundle that has the requirement. It is nil if a Subscription's configuration has it.
	requiredBy *catalog.Bundle
}

// A candidate is a bundle that could run in a namespace.
type candidate struct {
	sat.Var
	*traits
	namespace string
	bundle    *catalog.Bundle
	// catalog and channel are where it comes from. An installed bundle has neither.
	catalog *Catalog
	channel string
	// slot is nil for a dependency that is neither installed nor subscribed to.
	slot        *slot
	clusterWide bool
	// targets are the namespaces that it watches, sorted, unless it is cluster-wide. None means its own.
	targets []string
	// path is the upgrade that it begins.
	path []*catalog.Bundle
	// pick is set once the candidate is chosen and reported.
	pick *pick
}

func (c *candidate) isInstalled() bool { return c.catalog == nil }

// reaches reports whether the candidate could meet requirements in a namespace.
func (c *candidate) reaches(namespace string) bool { return c.namespace == namespace || c.clusterWide }

// newProblem fails only if ctx ends.
func newProblem(ctx context.Context, request Request, m *matcher, withdrawn map[Name]*Explanation) (*problem, error) {
	// Most slots take three variables: what is installed, its wish to stay, and the goal. Some take more.
	slots := max(len(request.Subscriptions), len(request.Installed))
	variables := 4 * slots
	p := &problem{
		request:                 request,
		matcher:                 m,
		clusterAPIs:             make(map[catalog.GVK]bool, len(request.Cluster.APIs)),
		catalogsIn:              map[string][]*Catalog{},
		namespaces:              make(map[string]Namespace, len(request.Namespaces)),
		nodes:                   make([]node, 0, variables),
		slotAt:                  make(map[slotKey]*slot, slots),
		dependencyAt:            map[dependencyKey]*candidate{},
		clusterWideDependencies: map[*catalog.Bundle][]*candidate{},
		anywhereAt:              map[*catalog.Bundle]sat.Var{},
		capabilityOf:            map[*sat.Exclusion]string{},
		demandAt:                map[demandKey]*demand{},
	}
	p.solver.Grow(variables)
	p.solver.Compatible = p.compatible

	if version, err := kubeversion.Parse(request.Cluster.Version); err == nil {
		p.kubeVersion = &version
	}
	for _, api := range request.Cluster.APIs {
		p.clusterAPIs[api] = true
	}
	for _, n := range request.Namespaces {
		n.Targets = inOrder(n.Targets)
		p.namespaces[n.Name] = n
	}
	for i := range request.Catalogs {
		c := &request.Catalogs[i]
		p.catalogsIn[c.Name.Namespace] = append(p.catalogsIn[c.Name.Namespace], c)
	}

	byName := func(a, b *Catalog) int { return a.Name.compare(b.Name) }
	p.clusterCatalogs = sortedPointers(request.ClusterCatalogs, byName)

	p.addSlots(withdrawn)
	for i := 0; i < len(p.candidates); i++ { //nolint:intrange // The list grows as demands bring in more candidates.
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		p.addRequirements(p.candidates[i])
	}
	for _, d := range p.demands {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		p.addProviders(d)
	}
	p.addConflicts()
	return p, nil
}

func (p *problem) newVar(n node) sat.Var {
	p.nodes = append(p.nodes, n)
	return p.solver.NewVar()
}

// addCandidate gives a candidate its variable.
func (p *problem) addCandidate(c *candidate) {
	c.Var = p.newVar(node{candidate: c})
	p.candidates = append(p.candidates, c)
}

// addNeed says that choosing the owner takes one of the options.
func (p *problem) addNeed(owner sat.Var, options ...sat.Var) *need {
	n := &need{Need: p.solver.Need(owner, options...)}
	p.nodes[owner].needs = append(p.nodes[owner].needs, n)
	return n
}

// addDemandNeed says that choosing the owner takes one of the alternatives or, failing those, a demand.
func (p *problem) addDemandNeed(owner sat.Var, requiredBy *catalog.Bundle, d *demand, alternatives ...sat.Var) {
	n := p.addNeed(owner, append(alternatives, d.Var)...)
	n.demand = d
	n.requiredBy = requiredBy
}

// goalsOf returns the slots whose goals are among the wishes.
func (p *problem) goalsOf(wishes []sat.Var) []*slot {
	var slots []*slot
	for _, wish := range wishes {
		if s := p.nodes[wish].goal; s != nil {
			slots = append(slots, s)
		}
	}
	return slots
}

// chosenOption returns the option that meets a need in the solution. A gap counts only if nothing else does.
func (p *problem) chosenOption(n *need) (sat.Var, bool) {
	var gap sat.Var
	found := false
	for _, option := range n.Options {
		if !p.solver.Chosen(option) {
			continue
		}
		if p.nodes[option].gap == nil {
			return option, true
		}
		gap = option
		found = true
	}
	return gap, found
}
