package fetch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A pullSecret holds logins by registry, or by a path in one.
type pullSecret map[string]authn.AuthConfig

func (f Fetcher) readPullSecret(ctx context.Context, key client.ObjectKey) (pullSecret, error) {
	var secret corev1.Secret
	if err := f.Secrets.Get(ctx, key, &secret); err != nil {
		return nil, fmt.Errorf("cannot read the pull Secret %s: %w", key, err)
	}

	var config struct{ Auths pullSecret }
	if json.Unmarshal(secret.Data[corev1.DockerConfigJsonKey], &config) == nil {
		return config.Auths, nil
	}
	var legacy pullSecret
	if json.Unmarshal(secret.Data[corev1.DockerConfigKey], &legacy) == nil {
		return legacy, nil
	}
	// The decoder's error is left out, because it could quote a credential.
	return nil, fmt.Errorf("the pull Secret %s %w", key, errNoLogins)
}

var errNoLogins = errors.New("has no readable .dockerconfigjson; make it with kubectl create secret docker-registry")

// loginsFor returns those that the kubelet would try for a repository, the most specific first.
func (s pullSecret) loginsFor(repository name.Repository) []authn.AuthConfig {
	// In reverse order, a longer path comes before a shorter, and a name before a wildcard.
	keys := slices.SortedFunc(maps.Keys(s), func(a, b string) int {
		return strings.Compare(scopeOf(b).String()+" "+b, scopeOf(a).String()+" "+a)
	})

	var logins []authn.AuthConfig
	for _, key := range keys {
		if scopeOf(key).covers(repository) {
			logins = append(logins, s[key])
		}
	}
	return logins
}

// A scope is the images that a login is for.
type scope struct {
	// host may have a port, and wildcards that each stay within one label.
	host string
	// prefix is the start of their repositories' names.
	prefix string
}

// scopeOf reads a key such as "https://registry.example/v2/" or "*.registry.example/shop".
func scopeOf(key string) scope {
	key = strings.TrimPrefix(key, "https://")
	key = strings.TrimPrefix(key, "http://")
	host, prefix, _ := strings.Cut(key, "/")
	if version, rest, _ := strings.Cut(prefix, "/"); version == "v1" || version == "v2" {
		prefix = rest
	}
	if host == "docker.io" {
		host = name.DefaultRegistry
	}
	return scope{host: host, prefix: prefix}
}

func (s scope) String() string { return s.host + "/" + s.prefix }

func (s scope) covers(repository name.Repository) bool {
	pattern := url.URL{Host: s.host}
	actual := url.URL{Host: repository.RegistryStr()}
	if pattern.Port() != actual.Port() || !strings.HasPrefix(repository.RepositoryStr()+"/", s.prefix) {
		return false
	}

	// A wildcard of path.Match stops at a slash, as this one must at a dot.
	asPath := strings.NewReplacer(".", "/").Replace
	matches, err := path.Match(asPath(pattern.Hostname()), asPath(actual.Hostname()))
	return err == nil && matches
}
