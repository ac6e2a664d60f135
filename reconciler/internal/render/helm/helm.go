// Package helm makes objects of what a chart has been rendered to. Running its templates reads
// the cluster, so that comes first, and leaves its output among the bundle's manifests.
package helm

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/render/plain"
)

// Format is the format of Helm charts.
type Format struct{}

// Accepts is true of a bundle that holds a chart.
func (Format) Accepts(b *catalog.Bundle) bool { return b.Chart() != nil }

// Render adds the objects in Helm's order. The hooks are among them, until [SeparateHooks].
func (Format) Render(set *objectset.Set) {
	output, err := chart.OutputOf(set.Bundle)
	if err != nil {
		set.Fail(err)
		return
	}
	for _, warning := range output.Warnings {
		set.Notef("%s", warning)
	}

	var tests []string
	for _, data := range output.Objects {
		written := &unstructured.Unstructured{}
		if err := written.UnmarshalJSON(data); err != nil {
			set.Fail(err)
			continue
		}
		if isHook(written) && len(phasesOf(written)) == 0 {
			tests = append(tests, written.GetKind()+" "+written.GetName())
			continue
		}
		if err := addObject(set, written); err != nil {
			set.Fail(fmt.Errorf("%s %s: %w", written.GetKind(), written.GetName(), err))
		}
	}
	if tests != nil {
		set.Notef("tests, and hooks of unknown events, are not run: %s", strings.Join(tests, ", "))
	}
	set.SetChart(objectset.Chart{Notes: notesOf(output, set.Objects()), Generated: generatedIn(output)})
}

func addObject(set *objectset.Set, written *unstructured.Unstructured) error {
	gvk := written.GroupVersionKind()
	served, namespaced, err := set.Cluster.Scope(gvk)
	if err != nil {
		return err
	}
	if !served {
		set.Skip(gvk, written.GetName())
		return nil
	}
	if isHook(written) {
		prepareHook(set, written)
	}
	if written.GetName() == "" {
		return errors.New("it has no name; give the chart the value that it takes that from")
	}

	data, err := json.Marshal(written.Object)
	if err != nil {
		return err
	}
	o, err := plain.Decode(set, gvk, written.GetName(), data)
	if err != nil {
		return err
	}
	delete(o.Object, "status")
	if !namespaced {
		o.SetNamespace("")
	} else if o.GetNamespace() == "" {
		o.SetNamespace(set.Owner.Namespace)
	}
	if gvk.Kind != kube.CRD {
		o.SetLabels(objectset.Merge(o.GetLabels(), map[string]string{kube.ChartLabel: "true"}))
	}

	// Hooks of different phases may have one name.
	if isHook(o) {
		set.Append(o)
		return nil
	}
	earlier := slices.IndexFunc(set.Objects(), func(other *unstructured.Unstructured) bool {
		return !isHook(other) && kube.IsSame(kube.RefOf(other), kube.RefOf(o))
	})
	if earlier < 0 {
		set.Append(o)
		return nil
	}
	set.Notef("the chart has %s twice; using the later", kube.RefOf(o))
	set.Replace(set.Objects()[earlier], o)
	return nil
}
