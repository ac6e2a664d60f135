package olmv1

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// With its gate BoxcutterRuntime, OLM v1 stores ClusterObjectSets in place of Helm releases.

var objectSetKind = apiv1.GroupVersion.WithKind("ClusterObjectSet")

type objectSet struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec struct {
		LifecycleState string `json:"lifecycleState"`
		Revision       int64  `json:"revision"`
		Phases         []struct {
			Objects []objectOrReference `json:"objects"`
		} `json:"phases"`
	} `json:"spec"`
}

type objectOrReference struct {
	Object map[string]any `json:"object"`
	Ref    struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Key       string `json:"key"`
	} `json:"ref"`
}

// listObjectSets returns an extension's, the oldest first.
func listObjectSets(ctx context.Context, c client.Reader, extension string) ([]*objectSet, error) {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(objectSetKind.GroupVersion().WithKind(objectSetKind.Kind + "List"))
	if err := kube.List(ctx, c, list, client.MatchingLabels{ownerNameLabel: extension}); err != nil {
		return nil, err
	}
	var all []*objectSet
	for i := range list.Items {
		all = append(all, kube.As[objectSet](&list.Items[i]))
	}
	slices.SortFunc(all, func(a, b *objectSet) int { return cmp.Compare(a.Spec.Revision, b.Spec.Revision) })
	return all, nil
}

// readObjectSets returns nil if none is active. A second that is active is being rolled out.
func readObjectSets(ctx context.Context, c client.Reader, extension string) (*release, error) {
	all, err := listObjectSets(ctx, c, extension)
	if err != nil {
		return nil, err
	}
	var found *release
	for _, set := range all {
		if set.Spec.LifecycleState == "Archived" {
			continue
		}
		objects, err := set.objects(ctx, c)
		if err != nil {
			return nil, fmt.Errorf("ClusterObjectSet %s: %w", set.Name, err)
		}
		if found == nil {
			found = &release{facts: set.Annotations, objects: objects, stored: set.CreationTimestamp.Time}
		} else {
			found.later = append(found.later, objects...)
			found.unfinished = true
		}
	}
	return found, nil
}

func (s *objectSet) objects(ctx context.Context, c client.Reader) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, phase := range s.Spec.Phases {
		for _, entry := range phase.Objects {
			if len(entry.Object) == 0 {
				var secret corev1.Secret
				key := client.ObjectKey{Namespace: entry.Ref.Namespace, Name: entry.Ref.Name}
				if err := c.Get(ctx, key, &secret); err != nil {
					return nil, err
				}
				if err := decodeJSON(secret.Data[entry.Ref.Key], &entry.Object); err != nil {
					return nil, fmt.Errorf("the key %s of Secret %s: %w", entry.Ref.Key, key, err)
				}
			}
			objects = append(objects, &unstructured.Unstructured{Object: entry.Object})
		}
	}
	return objects, nil
}
