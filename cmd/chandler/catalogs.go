package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/server"
)

// dial returns a client for any SOURCE, which lasts as long as the command.
func (f *sourceFlags) dial(command *cobra.Command, source string) (*client.Client, error) {
	if !strings.HasPrefix(source, "grpc://") {
		return f.dialInProcess(command, source)
	}
	options, err := f.options(command)
	if err != nil {
		return nil, err
	}
	return client.Dial(source, options.Dial...)
}

// dialInProcess reads a whole SOURCE, and serves it in memory until the process ends.
func (f *sourceFlags) dialInProcess(command *cobra.Command, source string) (*client.Client, error) {
	options, err := f.options(command)
	if err != nil {
		return nil, err
	}
	db, findings, err := indexbuilder.Open(command.Context(), []string{source}, nil, options)
	if err != nil {
		return nil, reportFindings(command, findings, err)
	}
	// Warnings are for a catalog's author, but what --keep-going has left out changes the answer.
	isWarning := func(finding catalog.Finding) bool { return finding.Severity != catalog.Error }
	printFindings(command, slices.DeleteFunc(findings, isWarning), true)
	return client.Dial("catalog", server.New(db).InProcess())
}

// catalogFlags name sources as CatalogSources would.
type catalogFlags struct {
	*sourceFlags
	// named holds each NAME=SOURCE.
	named []string
}

func addCatalogFlags(command *cobra.Command) *catalogFlags {
	f := &catalogFlags{sourceFlags: addSourceFlags(command)}
	command.Flags().StringArrayVar(&f.named, "catalog", nil,
		"read the CatalogSource called NAME from SOURCE, given as NAME=SOURCE; may be repeated")
	return f
}

// dialAll returns a client for each name.
func (f *catalogFlags) dialAll(command *cobra.Command) (map[string]*client.Client, error) {
	clients := map[string]*client.Client{}
	for _, text := range f.named {
		name, source, _ := strings.Cut(text, "=")
		if name == "" || source == "" || clients[name] != nil {
			return nil, usagef("--catalog %s is not of the form NAME=SOURCE, with a name of its own", text)
		}
		c, err := f.dial(command, source)
		if err != nil {
			return nil, err
		}
		clients[name] = c
	}
	return clients, nil
}
