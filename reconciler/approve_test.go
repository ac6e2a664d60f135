package reconciler

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
)

func TestAnApproverIsToldOfAClosedWindow(t *testing.T) {
	const subscription = `{apiVersion: operators.coreos.com/v1alpha1, kind: Subscription,
  metadata: {namespace: shop, name: ledger},
  spec: {name: ledger, upgrade: {windows: [{schedule: "0 2 * * *", duration: 1h}]}}}`
	o := &unstructured.Unstructured{}
	must.Do(yaml.Unmarshal([]byte(subscription), o))

	upgrade := Plan{Namespace: "shop", Package: "ledger", From: "1.0.0"}
	tests := map[string]struct {
		plan Plan
		now  string
		want string
	}{
		"closed": {
			plan: upgrade,
			now:  "2027-03-22T12:00:00Z",
			want: "[once approved, it waits for its window, which opens at 2027-03-23T02:00:00Z]",
		},
		"open":            {plan: upgrade, now: "2027-03-22T02:30:00Z", want: "[]"},
		"a first install": {plan: Plan{Namespace: "shop", Package: "ledger"}, now: "2027-03-22T12:00:00Z", want: "[]"},
	}
	for name, test := range tests {
		plans := []Plan{test.plan}
		noteClosedWindow(plans, asRequester(o).request(), must.Get(time.Parse(time.RFC3339, test.now)))
		if got := fmt.Sprint(plans[0].Notes); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}
