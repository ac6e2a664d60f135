package change

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/format/chart"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/plan"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// maxLookedUp is how many objects one lookup may find.
const maxLookedUp = 5000

// A reader reads the cluster for a chart, with the rights that will apply it.
type reader struct {
	client    client.Reader
	namespace string
	// secrets are the values that it has read from Secrets.
	secrets []string
}

func (p Planner) readerFor(r *revision.Revision) (*reader, error) {
	actor, err := p.Cluster.As(r.Owner.Namespace, r.Settings.ServiceAccount)
	return &reader{client: actor, namespace: r.Owner.Namespace}, err
}

// blockedIfRefused makes a blocker of the API server's refusal. Any other error may pass, and is returned.
func blockedIfRefused(err error) error {
	if plan.IsRefusal(err) {
		return blocked("%v", err)
	}
	return err
}

// values returns all that a request gives, as one JSON object. settings may be nil.
func (r *reader) values(ctx context.Context, settings *install.Chart) (json.RawMessage, error) {
	var layers []json.RawMessage
	for i, source := range settings.Sources() {
		layer, err := r.readSource(ctx, source)
		if err != nil {
			return nil, fmt.Errorf("spec.chart.valuesFrom[%d]: %w", i, err)
		}
		layers = append(layers, layer)
		if source.Kind == "Secret" {
			r.noteSecretValues(layer)
		}
	}
	return mergeValues(layers, settings)
}

// mergeValues lays a request's own values over some others.
func mergeValues(layers []json.RawMessage, settings *install.Chart) (json.RawMessage, error) {
	if settings != nil {
		layers = append(layers, settings.Values)
	}
	values, err := chart.MergeValues(layers...)
	if err != nil {
		return nil, blocked("spec.chart.values: %v", err)
	}
	return values, nil
}

func (r *reader) readSource(ctx context.Context, source install.ValuesSource) (json.RawMessage, error) {
	if source.Kind != "Secret" && source.Kind != "ConfigMap" {
		return nil, blocked("its kind is %q; write Secret or ConfigMap", source.Kind)
	}
	ref := source.Ref(r.namespace)
	o, err := kube.Get(ctx, r.client, ref)
	if err != nil {
		return nil, blockedIfRefused(err)
	}
	if o == nil {
		return nil, blocked("there is no %s; create it", ref)
	}

	key := cmp.Or(source.Key, "values.yaml")
	data, hasKey := valueAt(o, key)
	if !hasKey {
		return nil, blocked("%s has no key %s; add it, or name another", ref, key)
	}
	values, err := chart.ReadValues(data)
	switch {
	case err == nil:
		return values, nil
	case source.Kind == "Secret":
		// The parser's error may quote the text.
		return nil, blocked("the key %s of %s is no YAML mapping; write it as values.yaml is written", key, ref)
	default:
		return nil, blocked("the key %s of %s is no YAML mapping: %v", key, ref, err)
	}
}

func valueAt(o *unstructured.Unstructured, key string) (data []byte, ok bool) {
	if o.GetKind() == "Secret" {
		data, ok = kube.As[corev1.Secret](o).Data[key]
		return data, ok
	}
	configMap := kube.As[corev1.ConfigMap](o)
	if text, ok := configMap.Data[key]; ok {
		return []byte(text), true
	}
	data, ok = configMap.BinaryData[key]
	return data, ok
}

// lookup finds nothing of a kind that the cluster lacks.
func (r *reader) lookup(ctx context.Context, query chart.Query) (json.RawMessage, error) {
	if query.Name != "" {
		o, err := kube.Get(ctx, r.client, kube.Ref(query))
		if o == nil {
			return nil, blockedIfRefused(err)
		}
		r.noteSecret(o)
		return o.MarshalJSON()
	}

	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(query.APIVersion)
	list.SetKind(query.Kind + "List")
	err := r.client.List(ctx, list, client.InNamespace(query.Namespace), client.Limit(maxLookedUp))
	switch {
	case kube.IsAbsent(err):
		return nil, nil
	case err != nil:
		return nil, blockedIfRefused(err)
	case list.GetContinue() != "":
		return nil, blocked("there are more than the limit of %d", maxLookedUp)
	}
	for i := range list.Items {
		r.noteSecret(&list.Items[i])
	}
	return list.MarshalJSON()
}

// helmRelease returns the one of a name that Helm runs in the namespace, or nil.
func (r *reader) helmRelease(ctx context.Context, name string) (*chart.Installed, error) {
	releases, err := HelmReleases(ctx, r.client, r.namespace, name)
	if len(releases) == 0 {
		return nil, blockedIfRefused(err)
	}
	if pending := releases[0].Pending; pending != "" {
		return nil, blocked("the Helm release %s is %s; let that finish, or run helm rollback", name, pending)
	}
	return &releases[0], nil
}

// HelmReleases returns those that Helm has deployed in a namespace. With a name, it returns only that one.
func HelmReleases(ctx context.Context, c client.Reader, namespace, name string) ([]chart.Installed, error) {
	selector := client.MatchingLabels{"owner": "helm"}
	if name != "" {
		selector["name"] = name
	}
	var secrets corev1.SecretList
	if err := c.List(ctx, &secrets, client.InNamespace(namespace), selector); err != nil {
		return nil, fmt.Errorf("cannot list Helm's releases: %w", err)
	}
	releases, err := chart.ReadInstalled(secrets.Items)
	if err != nil {
		return nil, blocked("%v", err)
	}
	return releases, nil
}
