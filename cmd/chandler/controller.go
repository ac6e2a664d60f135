package main

import (
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chandler-dev/chandler/reconciler"
)

func controllerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "controller",
		Short: "Install what Subscriptions and ClusterExtensions ask for",
		Args:  cobra.NoArgs,
	}
	options := addControllerFlags(command)
	cluster := addKubeFlags(command)
	logging := addLogFlags(command)
	var images registryFlags
	images.add(command)

	command.RunE = func(command *cobra.Command, _ []string) error {
		config, _, err := cluster.loadKubeconfig()
		if err != nil {
			return err
		}
		registry, err := images.registry()
		if err != nil {
			return err
		}
		options.Registry = reconciler.Registry(registry)
		options.Proxy = proxyVariables()

		options.Log = logging.logger(command)
		log.SetLogger(logr.FromSlogHandler(options.Log.Handler()))
		klog.SetSlogLogger(options.Log)

		// The controller is mostly idle, so it trades a little processor time for memory.
		setGCPercent(40)
		return reconciler.Run(command.Context(), config, *options)
	}
	return command
}

func addControllerFlags(command *cobra.Command) *reconciler.Options {
	options := &reconciler.Options{}
	flags := command.Flags()

	flags.StringArrayVar(&options.Mirrors, "mirror", nil,
		"pull what is below FROM from TO, given as FROM=TO; FROM may be *; may be repeated")
	flags.StringVar(&options.CAConfigMap, "ca-configmap", "",
		"also trust, for registries, the authorities in this ConfigMap of the namespace olm")
	flags.StringVar(&options.PullSecret, "pull-secret", "",
		"try the credentials in this Secret of the namespace olm for every registry")

	flags.StringSliceVar(&options.AllowedKinds, "allow-kind", nil, "let bundles hold this Kind.group too")
	flags.StringSliceVar(&options.Schedulers, "scheduler", nil, "count this scheduler as present in the cluster")
	flags.BoolVar(&options.RequireOperatorGroup, "require-operator-group", false,
		"install and upgrade nothing in a namespace that has no OperatorGroup, other than olm and operators")
	flags.DurationVar(&options.HealthTimeout, "health-timeout", reconciler.DefaultHealthTimeout,
		"count a revision as failed if it is not ready after this long")
	flags.StringVar(&options.CatalogsAddress, "catalogs", "",
		"serve the content of ClusterCatalogs on this `address` (default a free port on loopback)")
	flags.StringVar(&options.CatalogsURL, "catalogs-url", "", "tell clients that --catalogs is reached at this `URL`")

	flags.BoolVar(&options.ServiceCAOnly, "service-ca-only", false, "run only the service CA")
	flags.StringVar(&options.ClusterDomain, "cluster-domain", reconciler.DefaultClusterDomain,
		"the cluster's DNS domain")
	flags.DurationVar(&options.CALifetime, "ca-lifetime", reconciler.DefaultCALifetime,
		"how long each generation of the service CA lasts")

	flags.BoolVar(&options.LeaderElection, "leader-elect", false,
		"work only while holding a lease, so that several may run")
	flags.StringVar(&options.MetricsAddress, "metrics", "", "serve metrics on this `address`")
	flags.StringVar(&options.HealthAddress, "health", "", "serve /healthz and /readyz on this `address`")
	return options
}

// proxyVariables returns those that are set in the controller's own environment.
func proxyVariables() map[string]string {
	variables := map[string]string{}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
		if value := os.Getenv(name); value != "" {
			variables[name] = value
		}
	}
	return variables
}
