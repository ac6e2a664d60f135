package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// CloudIdentityAdvice is for a registry that lets the nodes pull, and not the controller.
const CloudIdentityAdvice = "the controller cannot pull by the nodes' cloud identity, " +
	"and needs a pull Secret in its place; see docs/air-gap.md"

// credentials is what some pull Secrets hold for one repository.
type credentials struct {
	logins []authn.AuthConfig
	// matching names the Secrets that the logins came from, and faults says why some others gave none.
	matching []string
	faults   []string
}

// WithAccess calls use with each login that some pull Secrets, and then the site's, have for an image, until the
// registry accepts one. As for the kubelet, a Secret that is missing or unreadable matters only if the pull fails.
func (f Fetcher) WithAccess(
	ctx context.Context, image, namespace string, secrets []string, use func(*registry.Client) error,
) error {
	ref, err := f.Registry.Parse(image)
	if err != nil {
		return err
	}
	found, err := f.findCredentials(ctx, ref.Context(), f.pullSecrets(namespace, secrets))
	if err != nil {
		return err
	}
	if err := f.tryLogins(found.logins, use); err != nil {
		return found.explain(err)
	}
	return nil
}

// pullSecrets leaves out empty names, which operator-sdk writes by default.
func (f Fetcher) pullSecrets(namespace string, names []string) []client.ObjectKey {
	var keys []client.ObjectKey
	for _, secret := range names {
		if secret != "" {
			keys = append(keys, client.ObjectKey{Namespace: namespace, Name: secret})
		}
	}
	if f.Site.PullSecret != "" {
		keys = append(keys, client.ObjectKey{Namespace: kube.Namespace, Name: f.Site.PullSecret})
	}
	return keys
}

func (f Fetcher) findCredentials(
	ctx context.Context, repository name.Repository, secrets []client.ObjectKey,
) (credentials, error) {
	var found credentials
	for _, key := range secrets {
		secret, err := f.readPullSecret(ctx, key)
		if apierrors.IsNotFound(err) {
			found.faults = append(found.faults, fmt.Sprintf("the pull Secret %s does not exist", key))
			continue
		}
		if errors.Is(err, errNoLogins) {
			found.faults = append(found.faults, err.Error())
			continue
		}
		if err != nil {
			return credentials{}, err
		}

		logins := secret.loginsFor(repository)
		if len(logins) > 0 {
			found.logins = slices.Concat(found.logins, logins)
			found.matching = append(found.matching, key.String())
		}
	}
	return found, nil
}

func (f Fetcher) tryLogins(logins []authn.AuthConfig, use func(*registry.Client) error) error {
	if len(logins) == 0 {
		return use(f.Registry)
	}

	var err error
	for _, login := range logins {
		err = use(f.Registry.WithLogin(login))
		// Some registries say that an image is missing to those who may not see it.
		if !registry.IsRefused(err) && !registry.IsMissing(err) {
			break
		}
	}
	return err
}

// explain adds what the pull Secrets may have to do with a failure.
func (c credentials) explain(err error) error {
	for _, fault := range c.faults {
		err = fmt.Errorf("%w; %s", err, fault)
	}
	if !registry.IsRefused(err) {
		return err
	}
	if len(c.matching) == 0 {
		return fmt.Errorf("%w; no pull Secret matches the image; %s", err, CloudIdentityAdvice)
	}
	return fmt.Errorf("%w; tried the pull Secret %s", err, strings.Join(c.matching, " and "))
}
