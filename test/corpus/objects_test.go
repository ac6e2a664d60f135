//go:build corpus

package corpus

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/must"
)

// createExamples creates those of a bundle's alm-examples that are of its own kinds, and that the API server accepts.
func (j *journey) createExamples(b *catalog.Bundle) []*unstructured.Unstructured {
	var created []*unstructured.Unstructured
	for _, o := range examplesOf(b) {
		kind := o.GroupVersionKind()
		if !slices.Contains(b.ProvidedAPIs(), catalog.GVK{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}) {
			continue
		}
		// No operator runs that could lift a finalizer. The client drops the namespace where a kind has none.
		o.SetFinalizers(nil)
		o.SetNamespace(j.Namespace)
		if err := j.Client.Create(j.Context(), o); err != nil {
			j.Logf("the example %s %s is refused: %v", o.GetKind(), o.GetName(), err)
			continue
		}
		created = append(created, o)
	}
	j.Logf("it starts from %s, with %d custom resources", b.Name, len(created))
	return created
}

// examplesOf returns none if the annotation cannot be read.
func examplesOf(b *catalog.Bundle) []*unstructured.Unstructured {
	manifest, _ := b.CSV()
	var csv metav1.PartialObjectMetadata
	must.Do(json.Unmarshal(must.Get(manifest.JSON()), &csv))

	var examples []*unstructured.Unstructured
	if err := json.Unmarshal([]byte(csv.Annotations["alm-examples"]), &examples); err != nil {
		return nil
	}
	return examples
}

// freshClient is needed because one that has been in use remembers versions that have gone.
func (j *journey) freshClient() client.Client {
	return must.Get(client.New(j.Config, client.Options{}))
}

// readResource reads a custom resource in a version that is served now.
func (j *journey) readResource(c client.Client, made *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	mapping, err := c.RESTMapper().RESTMapping(made.GroupVersionKind().GroupKind())
	if err != nil {
		return nil, err
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(mapping.GroupVersionKind)
	if err := c.Get(j.Context(), client.ObjectKeyFromObject(made), live); err != nil {
		return nil, err
	}
	return live, nil
}

func (j *journey) deleteResources() {
	c := j.freshClient()
	for _, made := range j.resources {
		live, err := j.readResource(c, made)
		j.Check(err)
		j.Check(c.Delete(j.Context(), live))
		// A new inventory could come too late, since the plan may go ahead at once.
		delete(j.seen, inventoryName(made))
	}
	j.resources = nil
	// By now the controller tries a blocked plan only seldom. Any edit wakes it.
	j.Patch("subscription/"+j.pkg.Name, `{"metadata": {"annotations": {"example.com/resources": "deleted"}}}`)
}

// expectResources waits until each custom resource can be read.
func (j *journey) expectResources() {
	j.Eventually(func() error {
		c := j.freshClient()
		for _, made := range j.resources {
			live, err := j.readResource(c, made)
			if err != nil {
				return err
			}
			if live.GetUID() != made.GetUID() {
				return fmt.Errorf("%s has been replaced", inventoryName(made))
			}
		}
		return nil
	})
}

func (j *journey) isResource(name string) bool {
	return slices.ContainsFunc(j.resources, func(o *unstructured.Unstructured) bool { return inventoryName(o) == name })
}

func inventoryName(o *unstructured.Unstructured) string {
	return o.GetKind() + " " + strings.TrimPrefix(o.GetNamespace()+"/"+o.GetName(), "/")
}

// installedObjects holds the content of each object, by its name in an inventory.
type installedObjects map[string]map[string]any

// assigned are the fields that the API server and the service CA fill in differently each time.
var assigned = [][]string{
	{"metadata", "uid"},
	{"metadata", "resourceVersion"},
	{"metadata", "generation"},
	{"metadata", "creationTimestamp"},
	{"metadata", "managedFields"},
	{"spec", "clusterIP"},
	{"spec", "clusterIPs"},
	{"spec", "template", "metadata", "annotations", "chandler.dev/certificate-expiry"},
	{"status"},
}

// installedObjects reads what the package's last plan left in place.
func (j *journey) installedObjects() installedObjects {
	objects := installedObjects{}
	for _, p := range j.plans {
		for _, step := range p.Steps {
			if p.Package != j.pkg.Name || step.Action == "delete" {
				continue
			}
			o := step.Object()
			j.Check(j.Client.Get(j.Context(), client.ObjectKeyFromObject(o), o))
			for _, path := range assigned {
				unstructured.RemoveNestedField(o.Object, path...)
			}
			owners := o.GetOwnerReferences()
			for i := range owners {
				owners[i].UID = ""
			}
			o.SetOwnerReferences(owners)
			objects[inventoryName(o)] = o.Object
		}
	}
	return objects
}
