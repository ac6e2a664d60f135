package main

import (
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/chandler-dev/chandler/reconciler"
)

func controllerCommands() []*cobra.Command {
	return []*cobra.Command{manifestsCommand(), controllerCommand()}
}

// kubeFlags are kubectl's.
type kubeFlags struct{ kubeconfig, context, namespace string }

func addKubeFlags(command *cobra.Command) *kubeFlags {
	f := &kubeFlags{}
	command.Flags().StringVar(&f.kubeconfig, "kubeconfig", "", "use this kubeconfig `file`")
	command.Flags().StringVar(&f.context, "context", "", "use this context of the kubeconfig")
	return f
}

func (f *kubeFlags) load() (config *rest.Config, namespace string, err error) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{CurrentContext: f.context}
	rules.ExplicitPath, overrides.Context.Namespace = f.kubeconfig, f.namespace
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	if config, err = loader.ClientConfig(); clientcmd.IsEmptyConfig(err) {
		return nil, "", usagef("there is no cluster to talk to; set KUBECONFIG, or pass --kubeconfig")
	} else if err == nil {
		namespace, _, err = loader.Namespace()
	}
	return config, namespace, err
}

func manifestsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "manifests (--image REF [-- CONTROLLER-FLAG...] | --crds-only)",
		Short: "Print Chandler's own installation",
		Example: `  chandler manifests --image registry.example/chandler:v1 | kubectl apply --server-side -f -
  chandler manifests --image registry.example/chandler:v1 -- --mirror quay.io=mirror.example`,
	}
	var installation reconciler.Installation
	command.Flags().StringVar(&installation.Image, "image", "", "run the controller from this image of Chandler")
	env := command.Flags().StringArray("env", nil, "give the controller the variable NAME=VALUE, such as HTTPS_PROXY; may be repeated")
	command.Flags().Bool("crds-only", false, "print only what a controller outside the cluster needs: the CRDs and two namespaces")
	command.MarkFlagsOneRequired("image", "crds-only")
	command.MarkFlagsMutuallyExclusive("image", "crds-only")
	command.RunE = func(command *cobra.Command, args []string) error {
		// A mistake is better found now than in a pod that keeps exiting.
		trial := controllerCommand()
		if err := trial.ParseFlags(args); err != nil || trial.Flags().NArg() > 0 {
			return usagef("the controller does not take %q", args)
		}
		installation.Args, installation.Env = args, map[string]string{}
		for _, variable := range *env {
			name, value, _ := strings.Cut(variable, "=")
			installation.Env[name] = value
		}
		return reconciler.WriteManifests(command.OutOrStdout(), installation)
	}
	return command
}

func controllerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "controller",
		Short: "Install what Subscriptions ask for, and keep it as declared",
		Args:  cobra.NoArgs,
	}
	var options reconciler.Options
	var images registryFlags
	cluster, logging, flags := addKubeFlags(command), addLogFlags(command), command.Flags()
	images.add(command)
	flags.StringArrayVar(&options.Mirrors, "mirror", nil, "pull what is below FROM from TO, given as FROM=TO; FROM may be *; may be repeated")
	flags.StringVar(&options.CAConfigMap, "ca-configmap", "", "also trust, for registries, the authorities in this ConfigMap of the namespace olm")
	flags.StringVar(&options.PullSecret, "pull-secret", "", "try the credentials in this Secret of the namespace olm for every registry")
	flags.StringSliceVar(&options.AllowedKinds, "allow-kind", nil, "let bundles hold this Kind.group too")
	flags.StringSliceVar(&options.Schedulers, "scheduler", nil, "count this scheduler as present in the cluster")
	flags.DurationVar(&options.HealthTimeout, "health-timeout", reconciler.DefaultHealthTimeout, "count a revision as failed if it is not ready after this long")
	flags.BoolVar(&options.ServiceCAOnly, "service-ca-only", false, "run only the service CA")
	flags.StringVar(&options.ClusterDomain, "cluster-domain", reconciler.DefaultClusterDomain, "the cluster's DNS domain")
	flags.DurationVar(&options.CALifetime, "ca-lifetime", reconciler.DefaultCALifetime, "how long each generation of the service CA lasts")
	flags.BoolVar(&options.LeaderElection, "leader-elect", false, "work only while holding a lease, so that several may run")
	flags.StringVar(&options.MetricsAddress, "metrics", "", "serve metrics on this `address`")
	flags.StringVar(&options.HealthAddress, "health", "", "serve /healthz and /readyz on this `address`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, _, err := cluster.load()
		if err != nil {
			return err
		}
		access, err := images.read()
		if err != nil {
			return err
		}
		options.Registry, options.Log, options.Proxy = reconciler.Registry(access), logging.logger(command), map[string]string{}
		for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"} {
			if value := os.Getenv(name); value != "" {
				options.Proxy[name] = value
			}
		}
		log.SetLogger(logr.FromSlogHandler(options.Log.Handler()))
		klog.SetSlogLogger(options.Log)
		// The controller is mostly idle, so it trades a little processor time for memory.
		setGCPercent(40)
		return reconciler.Run(command.Context(), config, options)
	}
	return command
}
