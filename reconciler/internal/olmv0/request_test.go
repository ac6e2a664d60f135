package olmv0

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
)

func parse[T any](text string) T {
	var value T
	must.Do(yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func expectEqual[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(install.UpgradePolicy{})); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

const fullSubscription = `
metadata: {namespace: shop, name: books, uid: "7", generation: 4, annotations: {olm.generated-by: till}}
spec:
  name: ledger
  source: main
  sourceNamespace: olm
  channel: stable
  startingCSV: ledger.v1.0.0
  version: <2.0.0
  installPlanApproval: Manual
  config: {replicas: 2, env: [{name: LEVEL, value: debug}], resources: {limits: {memory: 64Mi}}}
  paused: true
  adopt: true
  onFailure: Rollback
  deletionPolicy: Delete
status: {observedGeneration: 3, installedCSV: ledger.v1.1.0, revision: 2, healthyRevision: 1}
`

// These are the hashes that the first release gives. With any other, upgrading
// Chandler would end the hold of each rollback, and so undo it.
const (
	fullSpecHash    = "9bfe6f3e056b5388a82d787f5fb3d53a882fc72ff3ccc3de4e5f16430749e8aa"
	minimalSpecHash = "160537000b4c4dd12dc6a75c4f03bb1767b24723ee66dbea83a216e74434619d"
)

func TestSpecHashIsThatOfTheRelease(t *testing.T) {
	minimal := parse[v1alpha1.SubscriptionSpec]("{name: ledger, source: main, sourceNamespace: olm}")
	expectEqual(t, specHash(minimal), minimalSpecHash)
	expectEqual(t, specHash(parse[v1alpha1.Subscription](fullSubscription).Spec), fullSpecHash)

	minimal.Paused = true
	expectEqual(t, specHash(minimal), minimalSpecHash)
}

func TestRequestOf(t *testing.T) {
	sub := parse[v1alpha1.Subscription](fullSubscription)
	expectEqual(t, RequestOf(&sub), &install.Request{
		Owner: install.Owner{Namespace: "shop", Package: "ledger"},
		Object: corev1.ObjectReference{
			APIVersion: "operators.coreos.com/v1alpha1",
			Kind:       "Subscription",
			Namespace:  "shop",
			Name:       "books",
			UID:        "7",
		},
		Generation:     4,
		SpecHash:       fullSpecHash,
		GeneratedBy:    "till",
		Catalog:        resolver.Name{Namespace: "olm", Name: "main"},
		Channel:        "stable",
		Version:        "<2.0.0",
		StartingBundle: "ledger.v1.0.0",
		Config: &install.Config{
			Replicas:  new(int32(2)),
			Env:       []corev1.EnvVar{{Name: "LEVEL", Value: "debug"}},
			Resources: sub.Spec.Config.Resources,
		},
		Manual:            true,
		Paused:            true,
		Adopt:             true,
		RollBackOnFailure: true,
		UninstallOnDelete: true,
		Reported: install.Reported{
			Progress:   install.Progress{Applied: 2, Healthy: 1},
			Generation: 3,
			Bundle:     "ledger.v1.1.0",
		},
	})
}

func TestRequestOfHasOLMsDefaults(t *testing.T) {
	sub := parse[v1alpha1.Subscription]("{metadata: {namespace: shop}, spec: {name: ledger, source: main}}")
	got := RequestOf(&sub)
	expectEqual(t, got, &install.Request{
		Owner:    install.Owner{Namespace: "shop", Package: "ledger"},
		Object:   got.Object,
		SpecHash: got.SpecHash,
		Catalog:  resolver.Name{Namespace: "shop", Name: "main"},
	})
}

// The fields are found by reflection, so this fails when OLM's API gains one that is not passed on.
// The JSON has to be the same because revisions of the first release store a v1alpha1.Config.
func TestEveryFieldOfAConfigSurvives(t *testing.T) {
	jsonOf := func(value any) string { return string(must.Get(json.Marshal(value))) }
	for _, field := range reflect.VisibleFields(reflect.TypeFor[v1alpha1.Config]()) {
		if field.Anonymous {
			continue
		}
		t.Run(field.Name, func(t *testing.T) {
			config := &v1alpha1.Config{}
			fill(t, reflect.ValueOf(config).Elem().FieldByIndex(field.Index))
			expectEqual(t, jsonOf(fromConfig(config)), jsonOf(config))
			expectEqual(t, ToConfig(fromConfig(config)), config)
		})
	}
	expectEqual(t, ToConfig(fromConfig(nil)), nil)
}

// fill gives a field a value that its JSON does not omit.
func fill(t *testing.T, field reflect.Value) {
	fieldType := field.Type()
	switch field.Kind() {
	case reflect.String:
		field.SetString("set")
	case reflect.Pointer:
		field.Set(reflect.New(fieldType.Elem()))
	case reflect.Slice:
		field.Set(reflect.MakeSlice(fieldType, 1, 1))
	case reflect.Map:
		field.Set(reflect.MakeMap(fieldType))
		field.SetMapIndex(reflect.Zero(fieldType.Key()), reflect.Zero(fieldType.Elem()))
	default:
		t.Fatalf("teach this test to fill a %s", fieldType)
	}
}
