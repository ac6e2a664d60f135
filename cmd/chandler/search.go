package main

import (
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/internal/describe"
	catalogv1 "github.com/chandler-dev/chandler/proto/chandler/catalog/v1"
)

func searchCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "search [WORD...]",
		Short:   "Find packages by name, keyword, API or description",
		Example: "  chandler search postgres --catalog catalog.db",
	}
	flags := addBrowseFlags(command)
	flags.everyCatalog = true
	format := addOutputFlag(command, "text", "json")
	api := command.Flags().String("api", "", "only those that provide this Kind, group, or group/version/Kind")
	category := command.Flags().String("category", "", "only those in this category")
	kindName := command.Flags().String("kind", "", "only this kind: operator, chart, runtime-class or scheduler")

	command.RunE = func(command *cobra.Command, words []string) error {
		kind, known := describe.ParseKind(*kindName)
		if !known {
			return usagef("--kind takes operator, chart, runtime-class or scheduler")
		}

		found := &catalogv1.ListPackagesResponse{}
		err := flags.browse(command, func(service catalogv1.CatalogServiceClient) error {
			more, err := listAllPages(command.Context(), service, &catalogv1.ListPackagesRequest{
				Query:    strings.Join(words, " "),
				Api:      *api,
				Category: *category,
				Kind:     kind,
				PageSize: maxPageSize,
			})
			if err != nil {
				return err
			}
			addResults(found, more)
			return nil
		})
		if err != nil {
			return err
		}
		if format.name == "json" {
			return printMessage(command.OutOrStdout(), found)
		}
		printSearchResults(command, found)
		return nil
	}
	return command
}

// addResults joins those of another catalog.
func addResults(found, more *catalogv1.ListPackagesResponse) {
	total := found.GetTotalSize() + more.GetTotalSize()
	proto.Merge(found, more)
	found.TotalSize = total
	if total > 0 {
		found.SuggestedQuery = ""
	}
}

func printSearchResults(command *cobra.Command, found *catalogv1.ListPackagesResponse) {
	switch {
	case found.GetSuggestedQuery() != "":
		command.PrintErrf("nothing matches; did you mean %q?\n", found.GetSuggestedQuery())
	case len(found.GetPackages()) == 0:
		command.PrintErrln("nothing matches")
	}

	var rows table
	for _, p := range found.GetPackages() {
		rows.add(p.GetName(), p.GetVersion(), truncate(p.GetSynopsis(), 72))
	}
	rows.print(command.OutOrStdout(), "")
}

// truncate cuts text to a number of characters, of which the last is then an ellipsis.
func truncate(text string, limit int) string {
	characters := []rune(text)
	if len(characters) <= limit {
		return text
	}
	return string(characters[:limit-1]) + "…"
}
