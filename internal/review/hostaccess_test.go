package review_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/review"
)

func TestHostAccess(t *testing.T) {
	const volumes = "volumes: [{name: a, hostPath: {path: /etc}}, {name: b, hostPath: {path: /proc}}, {name: c}]\n"
	for _, c := range []struct{ spec, want string }{
		{"containers: [{securityContext: {capabilities: {add: [NET_BIND_SERVICE]}}}]", ""},
		{volumes + "containers: [{volumeMounts: [{name: c}]}]", ""},
		{
			volumes + "containers: [{volumeMounts: [{name: a, readOnly: true}, {name: b, readOnly: true}]}]\n" +
				"initContainers: [{volumeMounts: [{name: b}]}]",
			"writes /proc; reads /etc",
		},
		{
			"hostNetwork: true\ninitContainers: [{name: x, securityContext: {privileged: true}}]",
			"container x is privileged, and so root on the node; uses the node's network",
		},
		{
			"containers: [{securityContext: {capabilities: {add: [SYS_ADMIN, BPF]}}}]",
			"has the capabilities BPF, SYS_ADMIN",
		},
	} {
		var pod corev1.PodSpec
		must.Do(yaml.UnmarshalStrict([]byte(c.spec), &pod))
		if got := strings.Join(review.HostAccess(&pod), "; "); got != c.want {
			t.Errorf("%s\ngot  %q\nwant %q", c.spec, got, c.want)
		}
	}
}
