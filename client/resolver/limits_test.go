package resolver_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
)

// costlyRule returns a request that runs a rule on each of some bundles, and which only one more bundle passes.
// A search in a string costs a hundredth of the product of the two lengths, yet takes no time.
func costlyRule(length, bundles int) resolver.Request {
	text := strings.Repeat("x", length)
	rule := fmt.Sprintf("'%s'.contains('%[1]s') && properties.exists(p, p.type == 'olm.label')", text)

	var question strings.Builder
	fmt.Fprintf(&question, "app/stable 1.0.0 constraint=`{\"cel\":{\"rule\":%q}}`\n", rule)
	for i := range bundles {
		fmt.Fprintf(&question, "other-%d/stable 1.0.0\n", i)
	}
	question.WriteString("wanted/stable 1.0.0 label=wanted\nsubscribe app")
	return parse(question.String())
}

func TestTheCostOfRules(t *testing.T) {
	// A length of 3,100 costs 96,100 units, and 3,200 costs 102,400.
	cases := []struct {
		name            string
		length, bundles int
		want            string
	}{
		{"within both limits", 3100, 200, "wanted.v1.0.0"},
		{"one evaluation past its limit", 3200, 0, "its rule passes the limit of 100000 cost units"},
		{"all of them past theirs", 3100, 210, "passed their budget of 20000000 cost units"},
	}
	for _, c := range cases {
		result := must.Get(resolver.Resolve(t.Context(), costlyRule(c.length, c.bundles)))
		got := render(result)
		if !strings.Contains(got, c.want) {
			t.Errorf("%s: want %q in %s", c.name, c.want, strings.ReplaceAll(got, "xx", ""))
		}
	}
}

// pigeonholes returns a request with one more package than there are APIs, where each must provide one of its own.
// A search takes exponentially long to prove that impossible.
func pigeonholes(holes int) resolver.Request {
	var question strings.Builder
	for pigeon := range holes + 1 {
		for hole := range holes {
			fmt.Fprintf(&question, "pigeon-%d/channel-%d %[2]d.0.0 provides=Hole%[2]d\n", pigeon, hole)
		}
	}
	question.WriteString("app/stable 1.0.0")
	for pigeon := range holes + 1 {
		fmt.Fprintf(&question, " needs=pigeon-%d", pigeon)
	}
	question.WriteString("\nsubscribe app")
	return parse(question.String())
}

func TestAnEndlessSearchStops(t *testing.T) {
	request := pigeonholes(14)
	expectStopped := func(result resolver.Result, steps string) {
		got := render(result)
		if !strings.Contains(got, "passed its budget of "+steps+" steps") {
			t.Errorf("want it stopped at %s steps, got\n%s", steps, got)
		}
	}

	expectStopped(must.Get(resolver.ResolveWithin(t.Context(), request, 100_000)), "100000")
	// The real budget is slow to spend.
	if os.Getenv("CHANDLER_FULL") != "" {
		expectStopped(must.Get(resolver.Resolve(t.Context(), request)), "300000000")
	}
}

// rivalSubscriptions asks, in many namespaces, for a package that only one of them can have.
func rivalSubscriptions(namespaces int) resolver.Request {
	const versions = 20
	var question strings.Builder
	for i := range versions {
		fmt.Fprintf(&question, "app/stable 1.%d.0 replaces=1.%d.0 modes=AllNamespaces\n", i+1, i)
	}
	for i := range namespaces {
		fmt.Fprintf(&question, "subscribe n%d/app\n", i)
	}
	return parse(question.String())
}

func TestRivalSubscriptionsTakeStepsInProportion(t *testing.T) {
	for _, namespaces := range []int{20, 200} {
		result := must.Get(resolver.ResolveWithin(t.Context(), rivalSubscriptions(namespaces), 1000*namespaces))
		if len(result.Groups) != 1 || len(result.Failures) != namespaces-1 {
			t.Fatalf("%d: got %d groups and %d failures", namespaces, len(result.Groups), len(result.Failures))
		}
		if got := result.Failures[0].Error(); !strings.Contains(got, "app would serve the whole cluster") {
			t.Errorf("%d namespaces: got %s", namespaces, got)
		}
	}
}

// An impatientContext ends once it has been asked some number of times.
type impatientContext struct {
	context.Context
	patience int
}

func (c *impatientContext) Err() error {
	c.patience--
	if c.patience < 0 {
		return context.Canceled
	}
	return nil
}

func TestASearchEndsWithItsContext(t *testing.T) {
	// This is more than the preparation takes, so the context ends in the middle of the one search.
	ctx := &impatientContext{Context: t.Context(), patience: 1000}
	if _, err := resolver.Resolve(ctx, pigeonholes(14)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestTenantsThatShareADependencyTakeStepsInProportion(t *testing.T) {
	const tenants = 300
	var question strings.Builder
	question.WriteString("ledger/stable 1.0.0 needs=queue modes=OwnNamespace\nqueue/stable 1.0.0 modes=AllNamespaces\n")
	for i := range tenants {
		fmt.Fprintf(&question, "subscribe tenant-%d/ledger\n", i)
	}

	result, err := resolver.ResolveWithin(t.Context(), parse(question.String()), 50*tenants)
	if err != nil || result.Err() != nil {
		t.Fatalf("got %v and %.300v", err, result.Err())
	}
}
