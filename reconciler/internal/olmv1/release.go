package olmv1

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// systemNamespace is where OLM v1 keeps its releases. One anywhere else could be a tenant's forgery.
const systemNamespace = "olmv1-system"

// keyPrefix begins each of OLM v1's labels, annotations and finalizers.
const keyPrefix = "olm.operatorframework.io/"

// maxReleaseSize is far above any bundle's.
const maxReleaseSize = 256 << 20

// A release is what OLM v1 has installed for one extension, in either of its two ways to store that.
type release struct {
	// facts has the bundle's name, version and image, by keys with keyPrefix.
	facts   map[string]string
	objects []*unstructured.Unstructured
	// later has the objects of an attempt that came after it, and has not succeeded.
	later  []*unstructured.Unstructured
	stored time.Time
	// unfinished is set if that attempt was cut short.
	unfinished bool
}

// readRelease returns nil if OLM v1 has installed nothing for an extension.
func readRelease(ctx context.Context, c client.Reader, extension string) (*release, error) {
	found, err := readObjectSets(ctx, c, extension)
	if err != nil || found != nil {
		return found, err
	}
	return readHelmRelease(ctx, c, extension)
}

func readHelmRelease(ctx context.Context, c client.Reader, extension string) (*release, error) {
	var secrets corev1.SecretList
	err := c.List(ctx, &secrets, client.InNamespace(systemNamespace),
		client.MatchingLabels{"owner": "operator-controller", "name": extension},
		client.MatchingFields{"type": "operatorframework.io/index.v1"})
	if err != nil {
		return nil, err
	}
	var deployed, latest *corev1.Secret
	for i := range secrets.Items {
		secret := &secrets.Items[i]
		if versionOf(secret) > versionOf(latest) {
			latest = secret
		}
		if secret.Labels["status"] == "deployed" && versionOf(secret) > versionOf(deployed) {
			deployed = secret
		}
	}
	if deployed == nil {
		return nil, nil
	}

	found, err := decodeRelease(ctx, c, deployed)
	if err != nil || latest == deployed {
		return found, err
	}
	attempt, err := decodeRelease(ctx, c, latest)
	if err != nil {
		return nil, err
	}
	found.later = attempt.objects
	found.unfinished = strings.HasPrefix(latest.Labels["status"], "pending")
	return found, nil
}

// versionOf is zero for nil.
func versionOf(secret *corev1.Secret) int {
	if secret == nil {
		return 0
	}
	version, _ := strconv.Atoi(secret.Labels["version"])
	return version
}

func decodeRelease(ctx context.Context, c client.Reader, index *corev1.Secret) (*release, error) {
	var stored struct {
		Manifest string
		Labels   map[string]string
	}
	data, err := joinChunks(ctx, c, index)
	if err == nil {
		err = decodeJSON(data, &stored)
	}
	if err != nil {
		return nil, fmt.Errorf("the release in Secret %s/%s: %w", index.Namespace, index.Name, err)
	}

	found := &release{facts: stored.Labels, stored: index.CreationTimestamp.Time}
	// OLM v1 writes one JSON object to a line, where Helm itself would write YAML documents.
	documents := yaml.NewYAMLOrJSONDecoder(strings.NewReader(stored.Manifest), bytes.MinRead)
	for {
		o := &unstructured.Unstructured{}
		err := documents.Decode(&o.Object)
		if errors.Is(err, io.EOF) {
			return found, nil
		}
		if err != nil {
			return nil, damage{fmt.Errorf("the manifest in Secret %s/%s: %w", index.Namespace, index.Name, err)}
		}
		if o.GetKind() != "" {
			found.objects = append(found.objects, o)
		}
	}
}

func joinChunks(ctx context.Context, c client.Reader, index *corev1.Secret) ([]byte, error) {
	var names []string
	if list := index.Data["extraChunks"]; len(list) > 0 {
		if err := json.Unmarshal(list, &names); err != nil {
			return nil, damage{err}
		}
	}
	data := bytes.Clone(index.Data["chunk"])
	for _, name := range names {
		var chunk corev1.Secret
		if err := c.Get(ctx, client.ObjectKey{Namespace: index.Namespace, Name: name}, &chunk); err != nil {
			return nil, err
		}
		data = append(data, chunk.Data["chunk"]...)
	}
	return data, nil
}

// decodeJSON takes data that may be gzipped.
func decodeJSON[T any](data []byte, into *T) error {
	var text io.Reader = bytes.NewReader(data)
	if !json.Valid(data) {
		unzipped, err := gzip.NewReader(text)
		if err != nil {
			return damage{err}
		}
		text = io.LimitReader(unzipped, maxReleaseSize)
	}
	if err := json.NewDecoder(text).Decode(into); err != nil {
		return damage{err}
	}
	return nil
}

type damage struct{ error }

// isDamage reports whether reading a release has failed in a way that will not pass.
func isDamage(err error) bool { return errors.As(err, &damage{}) || kube.IsAbsent(err) }
