package catalogsource

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const catalogsPath = "/catalogs/"

// An Endpoint says where the content of ClusterCatalogs is served over HTTP.
type Endpoint struct {
	// Address is by default a free port on the loopback interface.
	Address string
	// URL is how clients reach that. By default it is the address itself.
	URL string
	// Pod names the one that this process may run in. It gets the label that the catalogs' Service selects.
	Pod string
}

// A listener is the state of the endpoint. Nothing listens until a catalog has to be served.
type listener struct {
	mutex sync.Mutex
	// url is set once it listens, and published once clients are led to it.
	url       string
	published bool
}

// publish returns the endpoint's URL, once that works.
func (s *Sources) publish(ctx context.Context) (string, error) {
	l := &s.listener
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if l.url == "" {
		address, err := s.listen()
		if err != nil {
			return "", fmt.Errorf("cannot serve the catalogs: %w; give the controller another --catalogs", err)
		}
		l.url = cmp.Or(strings.TrimSuffix(s.options.Endpoint.URL, "/"), "http://"+address)
	}
	if !l.published {
		if err := s.claimService(ctx); err != nil {
			return "", fmt.Errorf("cannot lead the catalogs' Service to this pod: %w", err)
		}
		l.published = true
	}
	return l.url, nil
}

func (s *Sources) listen() (address string, err error) {
	port, err := net.Listen("tcp", cmp.Or(s.options.Endpoint.Address, "127.0.0.1:0"))
	if err != nil {
		return "", err
	}
	routes := http.NewServeMux()
	routes.HandleFunc(catalogsPath+"{name}/api/v1/", s.serveHTTP)
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	context.AfterFunc(s.lifetime, func() { server.Close() })
	// It ends only by being closed.
	s.running.Go(func() { _ = server.Serve(port) })
	return port.Addr().String(), nil
}

// serveHTTP never serves a CatalogSource, which only its own namespace may see.
func (s *Sources) serveHTTP(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	s.mutex.Lock()
	var seen observed
	if src := s.existing[resolver.Name{Name: name}]; src != nil {
		seen = src.observed
	}
	s.mutex.Unlock()

	if seen.content == nil {
		http.NotFound(w, r)
		return
	}
	http.StripPrefix(catalogsPath+name, seen.content.Handler).ServeHTTP(w, r)
}

// claimService moves a label to this pod, since only the replica that leads has any content.
func (s *Sources) claimService(ctx context.Context) error {
	own := s.options.Endpoint.Pod
	if own == "" {
		return nil
	}
	podKind := corev1.SchemeGroupVersion.WithKind("Pod")
	setLabel := func(pod, value string) error {
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%s}}}`, kube.ServingLabel, value)
		o := kube.NewRef(podKind, kube.Namespace, pod).Object()
		return client.IgnoreNotFound(s.options.Cluster.Patch(ctx, o, client.RawPatch(types.MergePatchType, patch)))
	}

	former := kube.MetadataList(podKind)
	err := s.options.Cluster.List(ctx, former, client.InNamespace(kube.Namespace), client.HasLabels{kube.ServingLabel})
	if err != nil {
		return err
	}
	for _, pod := range former.Items {
		if err := setLabel(pod.Name, "null"); err != nil {
			return err
		}
	}
	return setLabel(own, `"true"`)
}
