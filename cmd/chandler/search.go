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
	api := command.Flags().String("api", "", "only providers of this Kind, group, group/version/Kind or plural.group")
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

// addResults joins those of another catalog. Those for a respelt query count only if no catalog has a true match.
func addResults(found, more *catalogv1.ListPackagesResponse) {
	isExact := func(r *catalogv1.ListPackagesResponse) bool {
		return r.GetTotalSize() > 0 && r.GetSuggestedQuery() == ""
	}
	switch {
	case found.GetTotalSize() == 0 || isExact(more) && !isExact(found):
		proto.Reset(found)
		proto.Merge(found, more)
	case found.GetSuggestedQuery() == more.GetSuggestedQuery():
		found.Packages = append(found.Packages, more.GetPackages()...)
		found.Matches = append(found.Matches, more.GetMatches()...)
		found.TotalSize += more.GetTotalSize()
		// They were the counts of one catalog.
		found.Categories = nil
		found.Kinds = nil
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
	for i, p := range found.GetPackages() {
		cells := []string{p.GetName(), p.GetVersion(), truncate(p.GetSynopsis(), 72)}
		// An older server gives no matches.
		if len(found.GetMatches()) == len(found.GetPackages()) {
			cells = append(cells, "["+found.GetMatches()[i].GetText()+"]")
		}
		rows.add(cells...)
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
