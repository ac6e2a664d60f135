package catalogsource_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/operator-framework/operator-registry/pkg/api"
	"google.golang.org/grpc"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
)

// These are of CatalogSources as people write them for OLM.

func TestOpmIsReadAgainWhenItComesBack(t *testing.T) {
	f := newFixture(t)
	var content atomic.Pointer[api.RegistryServer]
	publish := func(text string) { content.Store(new(servertest.UpstreamService(t, catalogtest.Parse(text)))) }
	publish("ledger/stable 1.0.0")
	opm := servertest.Listen(t, func(r grpc.ServiceRegistrar) { api.RegisterRegistryServer(r, *content.Load()) })

	f.add("main", "address: %q", opm.Address)
	f.run()
	f.await("^ledger$", f.packages)

	opm.Stop()
	f.awaitReady("main", "^False Unreachable")
	publish("till/stable 1.0.0")
	opm.Start()
	f.await("^till$", f.packages)

	// A restart may be too quick for any read to fail.
	publish("vault/stable 1.0.0")
	opm.Stop()
	opm.Start()
	f.await("^vault$", f.packages)
}

func TestTheSecurityContextFollowsTheNamespace(t *testing.T) {
	f := newFixture(t)
	registry := registrytest.Start(t, registrytest.Options{})
	image := f.push(registry, "first")
	awaitRestricted := func(want bool) {
		t.Helper()
		f.await(fmt.Sprint(want, want), func() string {
			pod := f.awaitDeployment(image).Spec.Template.Spec
			return fmt.Sprint(pod.SecurityContext.RunAsUser != nil, pod.Containers[0].SecurityContext != nil)
		})
	}
	enforce := func(level string) {
		const format = "{apiVersion: v1, kind: Namespace, " +
			"metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: %s}}}"
		f.apply(format, f.namespace, level)
	}

	f.standInForPods()
	f.add("main", "image: %s/catalog", registry.Host)
	f.run()
	awaitRestricted(false)
	// Once it is ready, only an event leads to another pass.
	f.reportRollout(f.awaitDeployment(image))
	f.awaitReady("main", "^True")

	enforce("restricted")
	awaitRestricted(true)

	// Only the spec lifts the restriction again.
	enforce("baseline")
	f.patch("main", `{"spec": {"grpcPodConfig": {"priorityClassName": "high"}}}`)
	f.await("high", func() string { return f.awaitDeployment(image).Spec.Template.Spec.PriorityClassName })
	awaitRestricted(true)
	f.patch("main", `{"spec": {"grpcPodConfig": {"securityContextConfig": "legacy"}}}`)
	awaitRestricted(false)

	f.patch("main", `{"spec": {"grpcPodConfig": {"securityContextConfig": "restricted"}}}`)
	awaitRestricted(true)
	enforce("restricted")
	f.patch("main", `{"spec": {"grpcPodConfig": {"securityContextConfig": "legacy"}}}`)
	awaitRestricted(false)
}

func TestImageTemplate(t *testing.T) {
	f := newFixture(t)
	f.standInForPods()
	registry := registrytest.Start(t, registrytest.Options{})
	fallback := f.push(registry, "fallback")

	version := must.Get(cluster.Discovery.ServerVersion()).GitVersion
	version, _, _ = strings.Cut(strings.ReplaceAll(version, "+", "-"), "-")
	content := registrytest.Image(t, map[string][]byte{"content": []byte("for this cluster")}, nil)
	tagged := registry.Push("catalog:"+version, content)
	pinned := fmt.Sprintf("%s/catalog@%s", registry.Host, must.Get(content.Digest()))

	setTemplate := func(json string) {
		f.patch("main", fmt.Sprintf(`{"metadata": {"annotations": {"olm.catalogImageTemplate": %s}}}`, json))
	}
	conditions := func() string {
		var text strings.Builder
		for _, conditionType := range []string{"TemplatesHaveResolved", "ResolvedImage"} {
			if c := meta.FindStatusCondition(f.get("main").Status.Conditions, conditionType); c != nil {
				fmt.Fprintf(&text, "%s %s; ", c.Status, c.Message)
			}
		}
		return text.String()
	}

	f.add("main", "image: %s/catalog", registry.Host)
	f.run()
	f.awaitDeployment(fallback)

	setTemplate(`"` + registry.Host + `/catalog:v{kube_major_version}.{kube_minor_version}.{kube_patch_version}"`)
	f.reportRollout(f.awaitDeployment(pinned))
	f.awaitReady("main", "^True")
	f.await("^True .*; True "+tagged+"; $", conditions)

	setTemplate(`"` + registry.Host + `/catalog:{platform}"`)
	f.await(`^False .*\{platform\}.*spec.image.*; False `, conditions)
	f.awaitDeployment(fallback)

	setTemplate("null")
	f.await("^$", conditions)
	if generation := f.get("main").Generation; generation != 1 {
		t.Errorf("the CatalogSource has generation %d, want its spec unchanged", generation)
	}

	f.apply(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, spec: {sourceType: grpc},
		metadata: {name: bare, annotations: {olm.catalogImageTemplate: %q}}}`, tagged)
	f.awaitReady("bare", "^False Progressing Deployment")
	f.patch("bare", `{"metadata": {"annotations": {"olm.catalogImageTemplate": "{platform}"}}}`)
	f.awaitReady("bare", `^False ImageUnusable .*\{platform\}`)
}
