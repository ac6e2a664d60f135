package main

import (
	"cmp"
	"context"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/internal/format/wire"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

// maxPageSize is the most packages that a server sends at once.
const maxPageSize = 500

// browseFlags name the one catalog to look at.
type browseFlags struct {
	*sourceFlags
	source string
	// session is for when there is none, and the cluster's are looked at. It is nil if they never are.
	session *session
	// everyCatalog has all of those looked at, and not only the first that has an answer.
	everyCatalog bool
}

// A browser asks one catalog something.
type browser = func(catalogv1.CatalogServiceClient) error

// addOneCatalogFlags is for a command that cannot read a cluster's catalogs.
func addOneCatalogFlags(command *cobra.Command) *browseFlags {
	f := &browseFlags{sourceFlags: addSourceFlags(command)}
	command.Flags().StringVar(&f.source, "catalog", cmp.Or(os.Getenv("CHANDLER_CATALOG"), "catalog.db"),
		"look at this `SOURCE`; the default comes from $CHANDLER_CATALOG")
	command.Flags().Lookup("catalog").DefValue = withoutLogins(f.source)
	return f
}

// addBrowseFlags also writes the command's long help.
func addBrowseFlags(command *cobra.Command) *browseFlags {
	f := addOneCatalogFlags(command)
	f.session = newSession(command)
	command.Long = command.Short +
		".\nWith no --catalog, it reads the cluster's catalogs if there is no catalog.db here,\n" +
		"or if --context or --kubeconfig is given.\n\n" + sourceHelp
	return f
}

// browse runs work on the catalog's API. A server that lacks that API, such as opm's, is copied first.
func (f *browseFlags) browse(command *cobra.Command, work browser) error {
	if f.usesCluster(command) {
		return f.browseCluster(work)
	}
	server, err := f.dial(command, f.source)
	if err != nil {
		return err
	}
	err = work(server.Service())
	if status.Code(err) != codes.Unimplemented {
		return f.explain(err)
	}

	copied, err := f.dialInProcess(command, f.source)
	if err != nil {
		return f.explain(err)
	}
	return f.explain(work(copied.Service()))
}

// explain words a gRPC error with the source, and without its code. It passes anything else through.
func (f *browseFlags) explain(err error) error {
	if err == nil {
		return nil
	}
	if s, ok := status.FromError(err); ok {
		return fmt.Errorf("%s: %s", f.source, s.Message())
	}
	return err
}

// listAllPages returns all the pages of a search as one.
func listAllPages(
	ctx context.Context, service catalogv1.CatalogServiceClient, request *catalogv1.ListPackagesRequest,
) (*catalogv1.ListPackagesResponse, error) {
	all, err := service.ListPackages(ctx, request)
	if err != nil {
		return nil, err
	}
	for all.GetNextPageToken() != "" {
		request.PageToken = all.GetNextPageToken()
		page, err := service.ListPackages(ctx, request)
		if err != nil {
			return nil, err
		}
		all.Packages = append(all.Packages, page.GetPackages()...)
		all.Matches = append(all.Matches, page.GetMatches()...)
		all.NextPageToken = page.GetNextPageToken()
	}
	return all, nil
}

// completePackages offers the catalog's packages for a command's first argument.
func (f *browseFlags) completePackages(
	command *cobra.Command, args []string, _ string,
) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}

	var names []string
	// A completion that fails offers nothing.
	_ = f.browse(command, func(service catalogv1.CatalogServiceClient) error {
		all, err := listAllPages(command.Context(), service, &catalogv1.ListPackagesRequest{PageSize: maxPageSize})
		if err != nil {
			return err
		}
		names = wire.Map(all.GetPackages(), (*catalogv1.PackageSummary).GetName)
		return nil
	})
	return names, cobra.ShellCompDirectiveNoFileComp
}
