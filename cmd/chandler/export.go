package main

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/reconciler"
)

// offlineFlags say what a cluster and its controller would.
type offlineFlags struct {
	catalogs    *catalogFlags
	kubeVersion *string
	offline     reconciler.Offline
}

func addOfflineFlags(command *cobra.Command, catalogs *catalogFlags) *offlineFlags {
	f := &offlineFlags{catalogs: catalogs}
	f.kubeVersion = addKubeVersionFlag(command, "render for this `version` of Kubernetes")
	flags := command.Flags()
	flags.StringSliceVar(&f.offline.APIVersions, "api-versions", nil,
		"keep the objects of this optional GROUP/VERSION, such as monitoring.coreos.com/v1")
	flags.StringSliceVar(&f.offline.AllowedKinds, "allow-kind", nil, "let bundles hold this Kind.group too")
	return f
}

func (f *offlineFlags) read(command *cobra.Command) (reconciler.Offline, error) {
	registry, err := f.catalogs.registry()
	if err != nil {
		return reconciler.Offline{}, err
	}
	f.offline.Registry = reconciler.Registry(registry)
	f.offline.Mirrors = f.catalogs.Mirrors
	f.offline.KubeVersion = *f.kubeVersion
	f.offline.Catalogs, err = f.catalogs.dialAll(command)
	return f.offline, err
}

func exportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "export -f FILE --catalog NAME=SOURCE...",
		Short: "Print the plain manifests of some Subscriptions, with no cluster",
		Long: `Print what the controller would apply for some Subscriptions, in order, with their
dependencies and patches. Notes on standard error say what does not work without it.

` + sourceHelp,
		Example: "  chandler export -f greeter.yaml --catalog examples=catalog.db > manifests.yaml",
		Args:    cobra.NoArgs,
	}
	flags := addOfflineFlags(command, addCatalogFlags(command))
	requireFlags(command, "catalog")
	files := addFileFlag(command)
	namespace := command.Flags().StringP("namespace", "n", "operators", "the namespace of objects that name none")

	command.RunE = func(command *cobra.Command, _ []string) error {
		declared, err := readDeclared(command, *files, *namespace)
		if err != nil {
			return err
		}
		offline, err := flags.read(command)
		if err != nil {
			return err
		}
		manifests, err := offline.Export(command.Context(), declared)
		if err != nil {
			return err
		}
		return printManifests(command, manifests)
	}
	return command
}

func rbacCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "rbac -f FILE --service-account NAME [--catalog NAME=SOURCE]...",
		Short: "Print the least roles that an installing account needs",
		Long: `Print the least roles with which an account can install some Subscriptions, upgrade
them as far as the catalogs go now, and uninstall them. It reads the cluster's
catalogs and OperatorGroups. With --catalog it reads no cluster, so FILE should
have the OperatorGroup too.`,
		Example: "  chandler rbac -f greeter.yaml --service-account installer | kubectl apply -f -",
		Args:    cobra.NoArgs,
	}
	s := newSession(command)
	s.addCatalogFlags()
	flags := addOfflineFlags(command, s.catalogs)
	files := addFileFlag(command)
	account := command.Flags().String("service-account", "", "bind the roles to the account of this `name`")
	requireFlags(command, "service-account")

	command.RunE = func(command *cobra.Command, _ []string) error {
		source, err := s.clusterOrOffline(flags)
		if err != nil {
			return err
		}
		declared, err := readDeclared(command, *files, cmp.Or(s.namespace, "operators"))
		if err != nil {
			return err
		}
		manifests, err := source.RBAC(command.Context(), declared, *account)
		if err != nil {
			return err
		}
		return printManifests(command, manifests)
	}
	return command
}

// A roleSource is a cluster, or what stands in for one.
type roleSource interface {
	RBAC(context.Context, *reconciler.Declared, string) (reconciler.Manifests, error)
}

func (s *session) clusterOrOffline(flags *offlineFlags) (roleSource, error) {
	if len(s.catalogs.named) > 0 {
		return flags.read(s.Command)
	}
	for _, name := range []string{"kube-version", "api-versions", "allow-kind", "mirror"} {
		if s.Flags().Changed(name) {
			return nil, usagef("--%s goes with --catalog; without that, the cluster is asked", name)
		}
	}
	err := s.connect()
	return s.Cluster, err
}

func printManifests(command *cobra.Command, manifests reconciler.Manifests) error {
	printIndented(command.ErrOrStderr(), "note: ", manifests.Notes...)
	return printYAML(command.OutOrStdout(), manifests.Objects...)
}
