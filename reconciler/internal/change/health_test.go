package change_test

import (
	"strings"

	"github.com/chandler-dev/chandler/reconciler/internal/health"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

var healthScenarios = scenarios{
	"pods": findsTheCauseInItsOwnPods,
}

func findsTheCauseInItsOwnPods(f *fixture) {
	addWaitingPod := func(name, app, reason string) {
		f.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: %s, labels: {app: %s}},
  spec: {containers: [{name: manager, image: registry.example/ledger}]}}`, name, app)
		const status = `{"status": {"containerStatuses": [{"name": "manager", "state": {"waiting": {"reason": %q}}}]}}`
		f.Patch("pod/"+name, status, reason)
	}
	r := f.install(ledger("1.0.0"))
	f.Patch("deployment/ledger", `{"status": {"replicas": 1}}`)
	addWaitingPod("another", "queue", "ErrImagePull")
	addWaitingPod("own", "ledger", "CrashLoopBackOff")

	live, err := kube.Get(f.Context(), f.Client, r.OfKind(kube.Deployment)[0])
	f.Check(err)
	got, err := health.Of(f.Context(), f.Client, live)
	f.Check(err)
	if !strings.HasSuffix(got.Unready, "container manager keeps exiting; see kubectl logs -n pods own -c manager") {
		f.Errorf("got %+v", got)
	}
}
