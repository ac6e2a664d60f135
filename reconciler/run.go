package reconciler

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/chandler-dev/chandler/reconciler/internal/catalogsource"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/manifests"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
	"github.com/chandler-dev/chandler/reconciler/internal/serviceca"
)

// Run runs the controller until ctx is done, or it loses its lease.
func Run(ctx context.Context, cluster *rest.Config, options Options) error {
	log := logr.FromSlogHandler(cmp.Or(options.Log, slog.Default()).Handler())
	m, err := manager.New(kube.Unthrottled(cluster), manager.Options{
		Logger:                        log,
		LeaderElection:                options.LeaderElection,
		LeaderElectionID:              "chandler-controller",
		LeaderElectionNamespace:       kube.Namespace,
		LeaderElectionReleaseOnCancel: true,
		Metrics:                       metrics.Options{BindAddress: cmp.Or(options.MetricsAddress, "0")},
		HealthProbeBindAddress:        options.HealthAddress,
	})
	if err != nil {
		return err
	}
	if err := m.AddHealthzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := m.AddReadyzCheck("ping", healthz.Ping); err != nil {
		return err
	}
	if err := setUp(ctx, m, options); err != nil {
		return err
	}
	return m.Start(logr.NewContext(ctx, log))
}

// SetupWithManager adds the controller to a manager, whose leader election, metrics and
// probes it then shares. It has a scheme and caches of its own, and asks nothing of the
// manager's. Like [Run], it fails if the cluster lacks the CRDs or OLM is running.
func SetupWithManager(ctx context.Context, m manager.Manager, options Options) error {
	if options.LeaderElection || options.MetricsAddress != "" || options.HealthAddress != "" {
		return errors.New("LeaderElection, MetricsAddress and HealthAddress are for Run; set them on the manager")
	}
	return setUp(ctx, m, options)
}

func setUp(ctx context.Context, m manager.Manager, options Options) error {
	cluster, err := kube.Connect(m.GetConfig(), olmv0.Scheme())
	if err != nil {
		return err
	}
	if !options.ServiceCAOnly {
		if err := addEngine(ctx, m, cluster, options); err != nil {
			return err
		}
	}
	return serviceca.Add(m, cluster, serviceca.Options{
		ClusterDomain: cmp.Or(options.ClusterDomain, DefaultClusterDomain),
		Lifetime:      cmp.Or(options.CALifetime, DefaultCALifetime),
	})
}

func addEngine(ctx context.Context, m manager.Manager, cluster *kube.Connection, options Options) error {
	if err := olmv0.CheckCluster(ctx, cluster); err != nil {
		return err
	}
	servesV1, err := olmv1.IsInstalled(ctx, cluster)
	if err != nil {
		return err
	}
	if servesV1 {
		if err := olmv1.CheckStopped(ctx, cluster); err != nil {
			return err
		}
	}
	fetcher, err := newFetcher(ctx, cluster, options)
	if err != nil {
		return err
	}
	log := m.GetLogger()
	if options.Log != nil {
		log = logr.FromSlogHandler(options.Log.Handler())
	}
	if !servesV1 {
		log.Info("ClusterExtensions are left alone, since the cluster lacks Chandler's CRD for them")
	}
	if options.now == nil {
		options.now = time.Now
	}
	// It starts only in the leader, since until then another process may be changing the revisions.
	return m.Add(&engine{
		cluster:       cluster,
		fetcher:       fetcher,
		dial:          options.Dial,
		healthTimeout: cmp.Or(options.HealthTimeout, DefaultHealthTimeout),
		events:        m.GetEventRecorder("chandler"),
		log:           log,
		now:           options.now,
		servesV1:      servesV1,
		endpoint:      endpointOf(options),
	})
}

func endpointOf(options Options) catalogsource.Endpoint {
	endpoint := catalogsource.Endpoint{Address: options.CatalogsAddress, URL: options.CatalogsURL}
	if options.CatalogsURL == manifests.CatalogsURL {
		// A pod has its name as its host name. Without one, there is no pod to label.
		endpoint.Pod, _ = os.Hostname()
	}
	return endpoint
}
