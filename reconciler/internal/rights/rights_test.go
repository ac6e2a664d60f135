package rights_test

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/rights"
)

func object(text string) *unstructured.Unstructured {
	o := &unstructured.Unstructured{}
	must.Do(yaml.Unmarshal([]byte(text), &o.Object))
	return o
}

func TestAResourceHasThePluralOfItsCRD(t *testing.T) {
	var needs rights.Needs
	needs.AddObjects([]*unstructured.Unstructured{
		object(`{apiVersion: example.com/v1, kind: Gateway, metadata: {name: main, namespace: shop}}`),
		object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: gateways.example.com}, spec: {names: {kind: Gateway}}}`),
	})
	if got := fmt.Sprint(needs.Rules()["shop"]); !strings.Contains(got, "[gateways]") {
		t.Errorf("got %s", got)
	}
}
