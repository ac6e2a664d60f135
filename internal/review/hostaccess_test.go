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
		{
			volumes + "containers: [{volumeMounts: [{name: a, readOnly: true}, {name: b, readOnly: true}]}]\n" +
				"initContainers: [{volumeMounts: [{name: b}]}]",
			"the path /proc; the path /etc (read-only)",
		},
		{
			"hostNetwork: true\ninitContainers: [{name: x, securityContext: {privileged: true}}]",
			"a privileged container; hostNetwork",
		},
		{
			"containers: [{securityContext: {capabilities: {add: [SYS_ADMIN, BPF]}}}]",
			"the capability BPF; the capability SYS_ADMIN",
		},
	} {
		var pod corev1.PodSpec
		must.Do(yaml.UnmarshalStrict([]byte(c.spec), &pod))
		if got := strings.Join(review.HostAccess(&pod), "; "); got != c.want {
			t.Errorf("%s\ngot  %q\nwant %q", c.spec, got, c.want)
		}
	}
}
