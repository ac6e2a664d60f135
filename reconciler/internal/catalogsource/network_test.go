package catalogsource_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/resolver"
	"google.golang.org/grpc/resolver/manual"
	appsv1 "k8s.io/api/apps/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/registrytest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/manifests"
)

// useRefusingProxy sends whatever is not for loopback to a proxy that forwards nothing. Go reads the
// variables once for each process, so they are put back at once, for the programs that the tests start.
func useRefusingProxy() *httptest.Server {
	proxy := httptest.NewServer(http.NotFoundHandler())
	for name, value := range map[string]string{"HTTPS_PROXY": proxy.URL, "NO_PROXY": ".svc"} {
		before := os.Getenv(name)
		must.Do(os.Setenv(name, value))
		defer func() { must.Do(os.Setenv(name, before)) }()
	}
	must.Get(http.ProxyFromEnvironment(httptest.NewRequest(http.MethodGet, proxy.URL, nil)))
	return proxy
}

func TestPodsAreDialledWithoutTheProxy(t *testing.T) {
	f := newFixture(t)
	// gRPC uses no proxy if it is given a dialer, so here a resolver stands in for the Service.
	server := servertest.Serve(t, catalogtest.Parse("ledger/stable 1.0.0"))
	service := manual.NewBuilderWithScheme("dns")
	service.InitialState(resolver.State{Addresses: []resolver.Address{{Addr: server.Address}}})
	f.dial = append(f.dial, catalogclient.WithDialOptions(grpc.WithResolvers(service)))

	registry := registrytest.Start(t, registrytest.Options{})
	f.serveOnce(registry, f.push(registry, "first"))
}

// allowedBy sums up what some policies allow the pods of a Deployment.
func allowedBy(policies []*networkingv1.NetworkPolicy, d *appsv1.Deployment) string {
	var allowed []string
	for _, policy := range policies {
		selector := must.Get(metav1.LabelSelectorAsSelector(&policy.Spec.PodSelector))
		if !selector.Matches(labels.Set(d.Spec.Template.Labels)) {
			continue
		}
		for _, rule := range policy.Spec.Egress {
			if rule.To == nil && rule.Ports == nil {
				allowed = append(allowed, "egress")
			}
		}
		for _, port := range d.Spec.Template.Spec.Containers[0].Ports {
			opens := func(rule networkingv1.NetworkPolicyIngressRule) bool {
				isPort := func(p networkingv1.NetworkPolicyPort) bool { return p.Port.IntVal == port.ContainerPort }
				return rule.From == nil && slices.ContainsFunc(rule.Ports, isPort)
			}
			if slices.ContainsFunc(policy.Spec.Ingress, opens) {
				allowed = append(allowed, port.Name)
			}
		}
	}
	return fmt.Sprint(allowed)
}

// OLM leaves a policy in the namespace olm that denies everything else.
func TestNetworkPoliciesAllowWhatChandlerNeeds(t *testing.T) {
	f := newFixture(t)
	registry := registrytest.Start(t, registrytest.Options{})
	image := f.push(registry, "first")
	f.add("main", "image: %s/catalog", registry.Host)
	f.run()

	var controller *appsv1.Deployment
	var policies []*networkingv1.NetworkPolicy
	for _, typed := range manifests.Controller(manifests.Settings{Image: "chandler"}) {
		o, err := kube.Apply(t.Context(), cluster, must.Get(kube.Unstructured(typed)), "test", client.DryRunAll)
		f.check(err)
		switch o.GetKind() {
		case kube.Deployment:
			controller = kube.As[appsv1.Deployment](o)
		case "NetworkPolicy":
			policies = append(policies, kube.As[networkingv1.NetworkPolicy](o))
		}
	}

	got := allowedBy(policies, controller) + allowedBy(policies, f.awaitDeployment(image))
	if want := "[egress metrics health catalogs][grpc]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
