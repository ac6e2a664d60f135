package reconciler_test

import (
	"fmt"
	"io"
	"net/http"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
)

// request returns the status, the type and the body of a response.
func (t *tenant) request(method, url string) string {
	request := must.Get(http.NewRequestWithContext(t.Context(), method, url, nil))
	response, err := http.DefaultClient.Do(request)
	t.Check(err)
	defer response.Body.Close()
	body := must.Get(io.ReadAll(response.Body))
	return fmt.Sprintf("%d %s %s", response.StatusCode, response.Header.Get("Content-Type"), body)
}

func servesItsCatalog(t *extender) {
	const name = "clustercatalog/served"
	t.Apply(clustertest.ClusterCatalog("served", t.registry.Host+"/catalog:1", ""))
	t.AwaitCurrent(name, "Serving", "False Unavailable")
	t.AwaitCurrent(name, "Progressing", "True Retrying")
	t.extend("shown", "", "")
	t.awaitCondition("shown", "Progressing", "True Retrying .*served")

	t.offer(operator{Package: "shown", Version: "1.0.0"})
	t.AwaitExtension("shown", "1.0.0")
	t.AwaitCurrent(name, "Serving", "True Available")
	t.Expect(name, "{.metadata.labels} {.status.resolvedSource.image.ref} {.status.lastUnpacked}",
		`metadata.name":"served".* \S+/catalog@sha256:\w+ 2\d+-`)
	base := t.Get(name, "{.status.urls.base}")
	expect(t, t.request("GET", base+"/api/v1/all"), "^200 application/jsonl", `"shown.v1.0.0"`)
	expect(t, t.request("HEAD", base+"/api/v1/all"), "^200 application/jsonl $")
	expect(t, t.request("GET", base+"/api/v1/metas?schema=olm.package"), `^200 \S+ {.*"olm.package".*}\n$`)
	expect(t, t.request("GET", base+"/v1/packages"), "^404")
	expect(t, t.request("GET", base+"-not/api/v1/all"), "^404")

	// After a failed update, the old content is still served.
	served := t.Get(name, "{.status.resolvedSource}")
	unlabelled := t.registry.Push("other:1", registrytest.Image(t, nil, nil))
	t.Apply(clustertest.ClusterCatalog("served", unlabelled, ""))
	t.AwaitCurrent(name, "Progressing", "True Retrying .*lacks the label")
	t.AwaitCurrent(name, "Serving", "True Available")
	expect(t, t.Get(name, "{.status.resolvedSource}") == served, "true")
	expect(t, t.request("GET", base+"/api/v1/all"), `"shown.v1.0.0"`)

	t.Apply(clustertest.ClusterCatalog("served", unlabelled, "availabilityMode: Unavailable"))
	t.AwaitCurrent(name, "Serving", "False UserSpecifiedUnavailable")
	t.Expect(name, "{.status.urls}{.status.resolvedSource}", "^$")
	expect(t, t.request("GET", base+"/api/v1/all"), "^404")
	t.awaitCondition("shown", "Deprecated", "Unknown")

	t.Apply(clustertest.ClusterCatalog("served", t.registry.Host+"/catalog:1", ""))
	t.AwaitCurrent(name, "Serving", "True Available")
	t.awaitCondition("shown", "Deprecated", "False")
}

func extractsContentWithNoPod(t *extender) {
	first := operator{Package: "drawn", Version: "1.0.0"}
	push := func(operators ...operator) string {
		content := buildWithImages(t, t.registry, operators...)
		return t.registry.Push("catalog:latest", registrytest.ContentImage(t, content))
	}
	const spec = "image: %q, updateStrategy: {registryPoll: {interval: 200ms}}, " +
		"grpcPodConfig: {extractContent: {catalogDir: %s}}"
	reference := push(first)
	t.AddCatalog("content", fmt.Sprintf(spec, reference, "/elsewhere"))
	t.Await("catalogsource/content", ready, "^False ImageUnusable .*nothing in /elsewhere")

	t.Subscribe("drawn", t.AddCatalog("content", fmt.Sprintf(spec, reference, "/configs")), "")
	t.AwaitReady("drawn", "1.0.0")
	t.Await("catalogsource/content", ready, "^True")
	t.Await("packagemanifests/", names, "^drawn$")
	push(first, next(first, "2.0.0"))
	t.AwaitReady("drawn", "2.0.0")
	t.Expect("deployments/", names, "^drawn$")
}
