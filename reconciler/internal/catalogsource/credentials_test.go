package catalogsource_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chandler-dev/chandler/internal/testing/registrytest"
)

// addPullSecret applies a Secret that has a password for each key.
func (f *fixture) addPullSecret(name string, passwords map[string]string) {
	f.Helper()
	var entries []string
	for key, password := range passwords {
		entries = append(entries, fmt.Sprintf(`%q: {"username": %q, "password": %q}`, key, registrytest.User, password))
	}
	config := `{"auths": {` + strings.Join(entries, ",") + `}}`
	f.apply("{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {.dockerconfigjson: %q}}", name, config)
}

func TestEachMatchingCredentialIsTried(t *testing.T) {
	t.Parallel()
	registry := registrytest.Start(t, registrytest.Options{Password: "right"})
	registry.Push("catalog:latest", registrytest.Image(t, nil, nil))
	host := registry.Host
	wildcard := strings.Replace(host, "127.", "*.", 1)

	// Each case has the content of two Secrets.
	for name, secrets := range map[string][2]map[string]string{
		"a wildcard":          {{wildcard: "right"}},
		"the API's path":      {{"https://" + host + "/v2/": "right"}},
		"a less specific key": {{host + "/catalog": "expired", host: "right"}},
		"a later Secret":      {{host: "expired"}, {host: "right"}},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			f.addPullSecret("first", secrets[0])
			f.addPullSecret("second", secrets[1])
			f.apply("{apiVersion: v1, kind: Secret, metadata: {name: opaque}}")
			f.add("main", "image: %s/catalog, secrets: [opaque, first, second]", host)
			f.run()
			f.awaitReady("main", "^False Progressing Deployment")
		})
	}
}

// A cloud registry's token is short-lived, so the remedy is a Secret that something else keeps fresh.
func TestARefusalNamesTheRemedyForCloudIdentity(t *testing.T) {
	f := newFixture(t)
	registry := registrytest.Start(t, registrytest.Options{Password: "fresh"})
	f.push(registry, "first")
	f.add("main", "image: %s/catalog", registry.Host)
	f.run()
	f.awaitReady("main", `^False ImageUnusable .*no pull Secret matches.*cloud identity.*docs/air-gap.md`)

	f.addPullSecret("token", map[string]string{registry.Host: "expired"})
	f.patch("main", `{"spec": {"secrets": ["token"]}}`)
	f.awaitReady("main", `^False ImageUnusable .*401.*tried the pull Secret \S+/token$`)

	f.addPullSecret("token", map[string]string{registry.Host: "fresh"})
	f.awaitReady("main", "^False Progressing Deployment")
}
