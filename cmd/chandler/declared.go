package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/reconciler"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

func addFileFlag(command *cobra.Command) *[]string {
	files := command.Flags().StringArrayP("filename", "f", nil,
		"read Subscriptions, ClusterExtensions and their like from this `file`, or - for stdin; may be repeated")
	requireFlags(command, "filename")
	return files
}

// readDeclared reads the files of -f. Objects that name no namespace get the given one.
func readDeclared(command *cobra.Command, files []string, namespace string) (*reconciler.Declared, error) {
	declared := &reconciler.Declared{}
	var findings catalog.Findings
	for _, name := range files {
		data, err := readFileOrStdin(command, name)
		if err != nil {
			return nil, err
		}
		findings = append(findings, declared.Read(name, data, namespace)...)
	}

	if err := reportFindings(command, findings, findings.Err()); err != nil {
		return nil, err
	}
	if len(declared.Subscriptions)+len(declared.ClusterExtensions) == 0 {
		return nil, fmt.Errorf("there is no Subscription or ClusterExtension in %s", strings.Join(files, ", "))
	}
	return declared, nil
}

func readFileOrStdin(command *cobra.Command, name string) ([]byte, error) {
	if name == "-" {
		return io.ReadAll(command.InOrStdin())
	}
	return os.ReadFile(name)
}

// printRequests prints objects of both kinds as YAML.
func printRequests(w io.Writer, subscriptions []v1alpha1.Subscription, extensions []apiv1.ClusterExtension) error {
	if err := printYAML(w, extensions...); err != nil {
		return err
	}
	return printYAML(w, subscriptions...)
}
