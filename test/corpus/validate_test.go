//go:build corpus

package corpus

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/operator-framework/api/pkg/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/parallel"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/test/internal/fixture"
)

// TestWhatIsAcceptedIsAcceptedUpstream gives ClusterServiceVersions, as they are and mutated, to validate --strict.
// OLM's own validator and a real API server have to take each one that it does.
func TestWhatIsAcceptedIsAcceptedUpstream(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster = cluster.In("operators")

	var candidates [][]byte
	for i, p := range corpus(t).Packages {
		if !fixture.Full() && i%20 != 0 {
			continue
		}
		for _, b := range p.Bundles {
			if manifest, ok := b.CSV(); ok && (fixture.Full() || b == p.Head()) {
				candidates = append(candidates, must.Get(manifest.JSON()))
			}
		}
		manifest, _ := p.Head().CSV()
		head := must.Get(manifest.JSON())
		// A mutation of what is refused already would be refused too.
		if !isAccepted(t, head) {
			continue
		}
		for seed := range uint64(16) {
			candidates = append(candidates, mutate(rand.New(rand.NewPCG(seed, uint64(i))), head))
		}
	}

	verdicts := must.Get(parallel.Map(t.Context(), candidates, func(csv []byte) (bool, error) {
		if !isAccepted(t, csv) {
			return false, nil
		}
		if err := checkUpstream(cluster, csv); err != nil {
			t.Errorf("%.300v, in %.300s", err, csv[strings.Index(string(csv), `"kind"`):])
		}
		return true, nil
	}))
	accepted := len(slices.DeleteFunc(verdicts, func(accepted bool) bool { return !accepted }))
	t.Logf("%d of %d were accepted", accepted, len(candidates))
	if accepted < len(candidates)/10 || accepted == len(candidates) {
		t.Errorf("with %d of %d accepted, this shows nothing", accepted, len(candidates))
	}
}

// isAccepted validates a bundle of the ClusterServiceVersion alone, so it lets pass what that lacks of its bundle.
func isAccepted(t *testing.T, csv []byte) bool {
	var owner struct {
		Spec struct {
			CRDs olm.CustomResourceDefinitions `json:"customresourcedefinitions"`
		} `json:"spec"`
	}
	_ = json.Unmarshal(csv, &owner)
	files := catalogtest.Operator{Package: "candidate"}.With("manifests/csv.yaml", string(csv)).Bundle()
	for i, crd := range owner.Spec.CRDs.Owned {
		const format = "{kind: CustomResourceDefinition, spec: {group: %q, names: {kind: %q}, versions: [{name: %q}]}}"
		_, group, _ := strings.Cut(crd.Name, ".")
		files[fmt.Sprintf("manifests/%d.yaml", i)] = fmt.Sprintf(format, group, crd.Kind, crd.Version)
	}

	dir := files.Write(t, t.TempDir())
	findings := must.Get(indexbuilder.Validate(t.Context(), []string{dir}, indexbuilder.Options{}))
	return !slices.ContainsFunc(findings, func(f catalog.Finding) bool {
		return !strings.Contains(f.Fault, "which nothing in the catalog provides")
	})
}

func checkUpstream(cluster clustertest.Cluster, csv []byte) error {
	var typed olm.ClusterServiceVersion
	if err := json.Unmarshal(csv, &typed); err != nil {
		return err
	}
	for _, result := range validation.ClusterServiceVersionValidator.Validate(&typed) {
		if result.HasError() {
			return result.Errors[0]
		}
	}

	o := &unstructured.Unstructured{}
	if err := o.UnmarshalJSON(csv); err != nil {
		return err
	}
	o.SetNamespace(cluster.Namespace)
	return cluster.Client.Create(cluster.Context(), o, client.DryRunAll)
}

// mutate drops, renames or overwrites one value. It may stop at any depth, so the outer keys get their share.
func mutate(random *rand.Rand, csv []byte) []byte {
	var document map[string]any
	must.Do(json.Unmarshal(csv, &document))
	object := document
	for {
		key := slices.Sorted(maps.Keys(object))[random.IntN(len(object))]
		if _, hasSpec := object["spec"]; hasSpec && random.IntN(2) == 0 {
			key = "spec"
		}
		child := object[key]
		if list, ok := child.([]any); ok && len(list) > 0 {
			child = list[random.IntN(len(list))]
		}
		if inner, ok := child.(map[string]any); ok && len(inner) > 0 && random.IntN(6) > 0 {
			object = inner
			continue
		}

		value := object[key]
		delete(object, key)
		values := []any{nil, "", "latest", "1.21", "No Name!", 7, true, []any{}, map[string]any{}, []any{value}}
		switch choice := random.IntN(len(values) + 4); {
		case choice < len(values):
			object[key] = values[choice]
		case choice == len(values):
			object[key[:len(key)-1]] = value
		case choice == len(values)+1:
			object[strings.ToUpper(key)] = value
		}
		return must.Get(json.Marshal(document))
	}
}
