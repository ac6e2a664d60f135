package reconciler_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/clustertest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestCatalogSources(t *testing.T) {
	t.Parallel()
	scenarios(t, reconciler.Options{Registry: reconciler.Registry{PlainHTTP: true}}, map[string]func(*tenant){
		"odd":      reportsOddSources,
		"clash":    namesClashingPackages,
		"refused":  listsPackagesPastOneThatIsRefused,
		"upstream": installsFromOpm,
		"private":  pullsWithItsSecret,
		"waiting":  pullsEachWaitingBundleOnce,
	})
}

func reportsOddSources(t *tenant) {
	address := servertest.Serve(t, catalogtest.Parse("odd/stable 1.0.0")).Address
	t.AddCatalog("no-strategy", fmt.Sprintf("address: %q, updateStrategy: {}", address))
	t.AddCatalog("daily", polled(address, "1d"))
	t.Apply(`{apiVersion: operators.coreos.com/v1alpha1, kind: CatalogSource, metadata: {name: old},
  spec: {sourceType: configmap, configMap: old}}`)
	t.Await("catalogsource/no-strategy", "{.status.connectionState.lastObservedState} "+ready, "^READY True")
	t.Await("catalogsource/daily", "{.status.reason} {.status.message}", `^InvalidIntervalError .*"1d"`)
	t.Await("catalogsource/old", ready, "^False Unsupported .*chandler build")

	emptyRegistry := registrytest.Start(t, registrytest.Options{})
	t.Subscribe("odd", t.AddCatalog("unpushed", "image: "+emptyRegistry.Host+"/catalog"), "")
	t.Await("catalogsource/unpushed", ready, "^False ImageUnusable")
	t.Await("subscription/odd", ready, "^False Waiting CatalogSource odd/unpushed has not been read yet")
}

func namesClashingPackages(t *tenant) {
	t.serve(catalogtest.Parse("twin/stable 1.0.0"))
	t.Await("packagemanifests/", names, "^twin$")

	t.AddCatalog("later", fmt.Sprintf("address: %q", t.server.Address))
	t.Await("packagemanifests/", names, "^twin twin.later$")

	t.Delete("catalogsource/later")
	t.Await("packagemanifests/", names, "^twin$")
}

// listsPackagesPastOneThatIsRefused has a description that is more than the API server takes in a request.
func listsPackagesPastOneThatIsRefused(t *tenant) {
	oversized := operator{Package: "oversized", Version: "1.0.0"}.
		Edited("  displayName:", "  description: "+strings.Repeat("It goes on. ", 300_000)+"\n  displayName:")
	t.publish(oversized, operator{Package: "sound", Version: "1.0.0"})
	t.Await("packagemanifests/", names, "^sound$")
}

func installsFromOpm(t *tenant) {
	classic := operator{Package: "classic", Version: "1.0.0", Files: shipping(configMap("inline", ""))}
	opm := servertest.Upstream(t, build(t, catalogtest.Tree(t, classic)))

	t.Subscribe("classic", t.AddCatalog("opm", fmt.Sprintf("address: %q", opm.Address)), "")
	t.AwaitReady("classic", "1.0.0")
	t.Expect("configmaps/", names, "inline")
}

func pullsWithItsSecret(t *tenant) {
	const password = "s3cret"
	registry := registrytest.Start(t, registrytest.Options{})
	server := servertest.Serve(t, buildWithImages(t, registry, operator{Package: "pulled", Version: "1.0.0"}))
	registry.Break(func(w http.ResponseWriter, r *http.Request, registry http.Handler) {
		_, given, _ := r.BasicAuth()
		if given == password {
			registry.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
	login := func(password string) {
		config := fmt.Sprintf(`{"auths": {%q: {"username": "a", "password": %q}}}`, registry.Host, password)
		encoded := base64.StdEncoding.EncodeToString([]byte(config))
		t.Apply("{apiVersion: v1, kind: Secret, metadata: {name: pull}, data: {.dockerconfigjson: %s}}", encoded)
	}

	login("mistaken")
	t.Subscribe("pulled", t.AddCatalog("private", fmt.Sprintf("address: %q, secrets: [pull]", server.Address)), "")
	t.Await("subscription/pulled", ready, "^False BundleUnpackFailed .*401.*pull Secret")
	status := t.Get("subscription/pulled", "{.status}")
	if strings.Contains(status, "mistaken") {
		t.Errorf("the password is in %s", status)
	}

	login(password)
	t.AwaitReady("pulled", "1.0.0")
}

func TestUnchangedPollsWriteNothing(t *testing.T) {
	t.Parallel()
	cluster, _ := clustertest.Start(t)
	cluster.ReportRollouts()
	var lastWrite atomic.Pointer[string]
	cluster.RunController(reconciler.Options{}, func(r *http.Request) error {
		lastWrite.Store(new(r.Method + " " + r.URL.Path))
		return nil
	})

	server := servertest.Serve(t, build(t, "../examples/bundles"))
	cluster.Subscribe("greeter", cluster.AddCatalog("examples", polled(server.Address, "100ms")), "")
	cluster.AwaitReady("greeter", "1.0.0")
	cluster.Await("packagemanifests/", names, "task-runner")

	// writeInTenPolls returns the last write during the next ten polls, if there is one.
	writeInTenPolls := func() *string {
		lastWrite.Store(nil)
		target := server.Calls.Load() + 10
		for server.Calls.Load() < target {
			time.Sleep(10 * time.Millisecond)
		}
		return lastWrite.Load()
	}

	// The install's last writes, such as its events, may still be on their way.
	cluster.Eventually(func() error {
		if write := writeInTenPolls(); write != nil {
			return fmt.Errorf("it goes on writing: %s", *write)
		}
		return nil
	})
	if write := writeInTenPolls(); write != nil {
		t.Error(*write)
	}
}
