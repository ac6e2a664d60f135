package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/client"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
	"github.com/chandler-dev/chandler/reconciler"
	"github.com/chandler-dev/chandler/server"
)

// usesCluster reports whether a cluster is named, or else no catalog is named, none is here, and there is a cluster.
func (f *browseFlags) usesCluster(command *cobra.Command) bool {
	flags := command.Flags()
	if f.session == nil || flags.Changed("catalog") {
		return false
	}
	if flags.Changed("context") || flags.Changed("kubeconfig") {
		return true
	}
	if os.Getenv("CHANDLER_CATALOG") != "" {
		return false
	}
	if _, err := os.Stat(f.source); !errors.Is(err, fs.ErrNotExist) {
		return false
	}
	_, _, err := f.session.loadKubeconfig()
	return err == nil
}

// browseCluster runs work on the catalogs that the namespace sees, in order of priority.
func (f *browseFlags) browseCluster(work browser) error {
	s := f.session
	if err := s.connect(); err != nil {
		return err
	}
	catalogs, err := s.Catalogs(s.Context(), s.namespace)
	if err != nil {
		return fmt.Errorf("the cluster's catalogs cannot be read (%w); name a catalog with --catalog", err)
	}
	if len(catalogs) == 0 {
		return errors.New("the cluster has no catalog; name one with --catalog")
	}
	ask := func(c reconciler.Catalog) error { return browseRelayed(s.Context(), c, work) }
	return f.askInOrder(s.ErrOrStderr(), catalogs, ask)
}

// askInOrder fails only if no catalog answers. It warns of each that might have given another answer.
func (f *browseFlags) askInOrder(
	warnings io.Writer, catalogs []reconciler.Catalog, ask func(reconciler.Catalog) error,
) error {
	var failures, faults []error
	for _, c := range catalogs {
		f.source = c.Name.String()
		err := ask(c)
		if err == nil && !f.everyCatalog {
			for _, fault := range faults {
				printIndented(warnings, "warning: ", fmt.Sprintf("%v; this answer is from %s", fault, f.source))
			}
			return nil
		}
		if err == nil {
			continue
		}
		failures = append(failures, f.explain(err))
		if status.Code(err) != codes.NotFound {
			faults = append(faults, f.explain(err))
		}
	}
	if len(failures) == len(catalogs) {
		return errors.Join(failures...)
	}
	for _, failure := range failures {
		printIndented(warnings, "warning: ", failure.Error())
	}
	return nil
}

// browseRelayed falls back on a snapshot for a server that lacks Chandler's API, such as opm's.
func browseRelayed(ctx context.Context, c reconciler.Catalog, work browser) error {
	err := work(c.Client.Service())
	if status.Code(err) != codes.Unimplemented {
		return err
	}

	snapshot, err := c.Client.Snapshot(ctx)
	if err != nil {
		return err
	}
	db, err := sqlite.Compile(ctx, snapshot.Catalog)
	if err != nil {
		return err
	}
	copied, err := client.Dial(c.Name.String(), server.New(db).InProcess())
	if err != nil {
		return err
	}
	return work(lightService{CatalogServiceClient: copied.Service(), whole: c.Client.Service()})
}

// A lightService answers from a snapshot, which has names, versions, edges and APIs, but no descriptions.
type lightService struct {
	catalogv1.CatalogServiceClient
	whole catalogv1.CatalogServiceClient
}

func (s lightService) GetBundle(
	ctx context.Context, request *catalogv1.GetBundleRequest, options ...grpc.CallOption,
) (*catalogv1.Bundle, error) {
	return s.whole.GetBundle(ctx, request, options...)
}
