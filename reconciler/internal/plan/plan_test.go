package plan

// Whole plans need an API server, and have their golden files in package change.

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func parse[T any](text string) *T {
	value := new(T)
	must.Do(yaml.UnmarshalStrict([]byte(text), value))
	return value
}

func steps(actions ...Action) []Step {
	var all []Step
	for _, action := range actions {
		all = append(all, Step{Action: action, Ref: kube.Ref{Kind: "Service", Name: "ledger"}})
	}
	return all
}

func TestTotals(t *testing.T) {
	for want, given := range map[string][]Step{
		"nothing to do":                         nil,
		"2 unchanged":                           steps(Unchanged, Unchanged),
		"2 to update, 1 to delete, 1 unchanged": steps(Delete, Update, Unchanged, Update),
		"1 to create, 1 to adopt, 1 to replace": steps(Replace, Adopt, Create),
	} {
		if got := Totals(given); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestDriftAloneKeepsTheDigest(t *testing.T) {
	approved := digest(2, "objects", steps(Unchanged))
	for _, action := range []Action{Create, Update} {
		if digest(2, "objects", steps(action)) != approved {
			t.Errorf("a step to %s voids an approval", action)
		}
	}
	for name, other := range map[string]string{
		"another revision": digest(3, "objects", steps(Unchanged)),
		"other objects":    digest(2, "others", steps(Unchanged)),
		"a replacement":    digest(2, "objects", steps(Replace)),
		"an adoption":      digest(2, "objects", steps(Adopt)),
		"a deletion":       digest(2, "objects", steps(Delete)),
	} {
		if other == approved {
			t.Errorf("an approval also covers %s", name)
		}
	}
}

func TestDiffMasksASecret(t *testing.T) {
	const (
		before = `{apiVersion: v1, kind: Secret, data: {changed: b2xk, dropped: b2xk, kept: b2xk},
  metadata: {name: ledger, annotations: {kubectl.kubernetes.io/last-applied-configuration: b2xk}}}`
		after = `{apiVersion: v1, kind: Secret, data: {added: bmV3, changed: bmV3, kept: b2xk},
  metadata: {name: ledger, annotations: {kubectl.kubernetes.io/last-applied-configuration: bmV3}}}`
		want = `@@ -1,6 +1,6 @@
 apiVersion: v1
 data:
-  changed: (old value)
-  dropped: (old value)
+  added: (new value)
+  changed: (new value)
   kept: (hidden)
 kind: Secret
`
	)
	secret := parse[unstructured.Unstructured]
	if difference := cmp.Diff(want, diff(secret(before), secret(after))); difference != "" {
		t.Errorf("(-want +got):\n%s", difference)
	}

	created := diff(withoutBookkeeping(nil), secret(after))
	if strings.Contains(created, "bmV3") || !strings.Contains(created, "+  added: (new value)") {
		t.Errorf("a new Secret has the diff\n%s", created)
	}
}
