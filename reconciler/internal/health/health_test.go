package health

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

func parse[T any](text string) *T {
	value := new(T)
	must.Do(yaml.UnmarshalStrict([]byte(text), value))
	return value
}

// object returns one named ledger, at generation 2. status is its fields, in flow style.
func object(apiVersion, kind, status string) *unstructured.Unstructured {
	const format = "{apiVersion: %s, kind: %s, metadata: {name: ledger, generation: 2}, " +
		"spec: {replicas: 1}, status: {%s}}"
	return parse[unstructured.Unstructured](fmt.Sprintf(format, apiVersion, kind, status))
}

// None of these has pods to look at. The tests of package change have some, on an API server.
func TestOf(t *testing.T) {
	deployment := func(status string) *unstructured.Unstructured { return object("apps/v1", "Deployment", status) }
	statefulSet := func(ready int) *unstructured.Unstructured {
		const format = "observedGeneration: 2, replicas: 1, currentReplicas: 1, readyReplicas: %d"
		return object("apps/v1", "StatefulSet", fmt.Sprintf(format, ready))
	}
	daemonSet := func(available int) *unstructured.Unstructured {
		const format = "observedGeneration: 2, desiredNumberScheduled: 3, currentNumberScheduled: 3, " +
			"updatedNumberScheduled: 3, numberAvailable: %d, numberReady: %[1]d"
		return object("apps/v1", "DaemonSet", fmt.Sprintf(format, available))
	}
	apiService := func(status string) *unstructured.Unstructured {
		return object("apiregistration.k8s.io/v1", "APIService", status)
	}
	widget := func(status string) *unstructured.Unstructured { return object("example.com/v1", "Widget", status) }

	tests := []struct {
		live *unstructured.Unstructured
		want Health
	}{
		{
			live: deployment(`observedGeneration: 2, replicas: 1, updatedReplicas: 1, readyReplicas: 1,
  availableReplicas: 1, conditions: [{type: Available, status: "True"}]`),
		},
		{
			live: deployment(""),
			want: Health{Unready: "Deployment ledger is not yet available"},
		},
		{
			live: deployment(`conditions: [{type: ReplicaFailure, status: "True", message: over quota}]`),
			want: Health{Unready: "Deployment ledger is not yet available: its pods cannot be created: over quota"},
		},
		{
			live: deployment(`conditions: [{type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]`),
			want: Health{Unready: "Deployment ledger is not yet available", Stuck: true},
		},
		{live: statefulSet(1)},
		{live: statefulSet(0), want: Health{Unready: "StatefulSet ledger is not yet available: Ready: 0/1"}},
		{live: daemonSet(3)},
		{live: daemonSet(2), want: Health{Unready: "DaemonSet ledger is not yet available: Available: 2/3"}},
		{live: apiService(`conditions: [{type: Available, status: "True"}]`)},
		{
			live: apiService(`conditions: [{type: Available, status: "False"}]`),
			want: Health{Unready: "APIService ledger is not available"},
		},
		{live: apiService(""), want: Health{Unready: "APIService ledger is not available"}},
		{live: widget("")},
		{
			live: widget(`conditions: [{type: Ready, status: "False", message: warming up}]`),
			want: Health{Unready: "Widget ledger is not yet available: warming up"},
		},
		{
			live: widget(`conditions: [{type: Stalled, status: "True", message: no licence}]`),
			want: Health{Unready: "Widget ledger is not yet available: no licence", Stuck: true},
		},
	}
	for _, test := range tests {
		ref := kube.RefOf(test.live)
		if !Matters(ref) {
			t.Errorf("%s is never judged", ref)
		}
		if got := must.Get(Of(t.Context(), nil, test.live)); got != test.want {
			t.Errorf("%s with the status %v: got %+v, want %+v", ref, test.live.Object["status"], got, test.want)
		}
	}
}

func TestWorkloadsThatKstatusPassesEarly(t *testing.T) {
	const (
		job = `{apiVersion: batch/v1, kind: Job, metadata: {name: ledger},
  status: {startTime: "2026-01-01T00:00:00Z", %s}}`
		onDelete = `{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: ledger},
  spec: {replicas: 2, updateStrategy: {type: OnDelete}}, status: {readyReplicas: %d}}`
	)
	for text, want := range map[string]Health{
		fmt.Sprintf(job, "active: 1"):                                      {Unready: "Job ledger has not completed"},
		fmt.Sprintf(job, `conditions: [{type: Complete, status: "True"}]`): {},
		fmt.Sprintf(job, `failed: 1, conditions: [{type: Failed, status: "True"}]`): {
			Unready: "Job ledger is not yet available: Job Failed. failed: 1/1",
			Stuck:   true,
		},
		fmt.Sprintf(onDelete, 1): {Unready: "StatefulSet ledger is not yet available: Ready: 1/2"},
		fmt.Sprintf(onDelete, 2): {},
	} {
		live := parse[unstructured.Unstructured](text)
		if !Matters(kube.RefOf(live)) {
			t.Errorf("%s is never judged", kube.RefOf(live))
		}
		if got := must.Get(Of(t.Context(), nil, live)); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}

func TestAStatusOfAnEarlierSpecIsNotReady(t *testing.T) {
	live := object("example.com/v1", "Widget", `observedGeneration: 1, conditions: [{type: Ready, status: "True"}]`)
	if got := must.Get(Of(t.Context(), nil, live)); got.Unready == "" || got.Stuck {
		t.Errorf("got %+v", got)
	}
}

func TestDiagnosePod(t *testing.T) {
	waiting := func(reason string) string {
		return "[{name: manager, image: ledger, state: {waiting: {message: no Secret, reason: " + reason + "}}}]"
	}
	for status, want := range map[string]string{
		"conditions: [{reason: Unschedulable, message: full}]":        "pod one cannot be scheduled (full)",
		"containerStatuses: " + waiting("ImagePullBackOff"):           "the image ledger cannot be pulled",
		"initContainerStatuses: " + waiting("ErrImagePull"):           "the image ledger cannot be pulled",
		"containerStatuses: " + waiting("CrashLoopBackOff"):           "container manager keeps exiting",
		"containerStatuses: " + waiting("CreateContainerConfigError"): "container manager cannot start (no Secret)",
		"containerStatuses: " + waiting("ContainerCreating"):          "",
	} {
		pod := parse[corev1.Pod]("{metadata: {name: one}, status: {" + status + "}}")
		if cause, _, _ := strings.Cut(OfPod(pod), ";"); cause != want {
			t.Errorf("%s: got %q, want %q", status, cause, want)
		}
	}
}
