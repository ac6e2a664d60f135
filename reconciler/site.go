package reconciler

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/fetch"
	"github.com/chandler-dev/chandler/reconciler/internal/install"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/revision"
)

// The controller publishes its settings here, for the commands to plan with.
// It is a Secret, since a proxy's address may hold a password.
const (
	siteSecret = "chandler-site"
	siteKey    = "site.json"
)

// newFetcher returns what pulls bundles, with the site that the options describe.
func newFetcher(ctx context.Context, c client.Reader, options Options) (fetch.Fetcher, error) {
	mirrors, err := registry.ParseMirrors(options.Mirrors)
	if err != nil {
		return fetch.Fetcher{}, err
	}
	if options.CAConfigMap != "" {
		var authorities corev1.ConfigMap
		key := client.ObjectKey{Namespace: kube.Namespace, Name: options.CAConfigMap}
		if err := c.Get(ctx, key, &authorities); err != nil {
			return fetch.Fetcher{}, fmt.Errorf("cannot read the CA ConfigMap: %w", err)
		}
		for _, certificates := range authorities.Data {
			options.CA = slices.Concat(options.CA, []byte("\n"+certificates))
		}
	}
	images, err := options.client()
	if err != nil {
		return fetch.Fetcher{}, err
	}

	site := install.Site{
		Mirrors:      mirrors,
		Proxy:        envVars(options.Proxy),
		AllowedKinds: options.AllowedKinds,
		Schedulers:   options.Schedulers,
		PullSecret:   options.PullSecret,
		RequireGroup: options.RequireOperatorGroup,

		RevisionFormat: revision.Format,
		AnswersQueries: true,
	}
	return fetch.Fetcher{Secrets: c, Registry: images, Site: site}, nil
}

func envVars(values map[string]string) []corev1.EnvVar {
	var env []corev1.EnvVar
	for _, name := range slices.Sorted(maps.Keys(values)) {
		env = append(env, corev1.EnvVar{Name: name, Value: values[name]})
	}
	return env
}

func publishSite(ctx context.Context, c client.Client, site install.Site) error {
	text, err := json.Marshal(site)
	if err != nil {
		return err
	}
	secret, err := kube.Unstructured(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: kube.Namespace, Name: siteSecret},
		Data:       map[string][]byte{siteKey: text},
	})
	if err != nil {
		return err
	}
	if _, err := kube.Apply(ctx, c, secret, "chandler"); err != nil {
		return fmt.Errorf("cannot publish the controller's settings: %w", err)
	}
	return nil
}

// readSite returns the defaults if no controller has run yet.
func readSite(ctx context.Context, c client.Reader) (install.Site, error) {
	var secret corev1.Secret
	err := c.Get(ctx, client.ObjectKey{Namespace: kube.Namespace, Name: siteSecret}, &secret)
	if apierrors.IsNotFound(err) {
		return install.Site{RevisionFormat: revision.Format}, nil
	}
	if err != nil {
		return install.Site{}, err
	}
	var site install.Site
	if err := json.Unmarshal(secret.Data[siteKey], &site); err != nil {
		const format = "the Secret %s/%s is unreadable (%w); restart the controller to have it written again"
		return install.Site{}, fmt.Errorf(format, kube.Namespace, siteSecret, err)
	}
	return site, nil
}
