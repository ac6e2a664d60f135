package catalogtest

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"
)

// Files are the files of a directory, by path.
type Files map[string]string

// Write puts the files below dir, and returns dir.
func (f Files) Write(tb testing.TB, dir string) string {
	tb.Helper()
	for name, content := range f {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		if err == nil {
			err = os.WriteFile(path, []byte(content), 0o644)
		}
		if err != nil {
			tb.Fatal(err)
		}
	}
	return dir
}

// An Operator is a small registry+v1 bundle. Its CSV, which is manifests/csv.yaml,
// has one Deployment that is named as the package is.
type Operator struct {
	Package, Version string
	// Replaces is a version.
	Replaces string
	// Channels is "stable" by default, and Image is at a registry that does not exist.
	Channels, Image string
	// Spec is more lines for the CSV's spec, and Files is more files.
	Spec  string
	Files Files
}

const csvFormat = `apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata:
  name: %[1]s.v%[2]s
  annotations:
    description: An operator for tests.
spec:
  displayName: %[1]s
  version: %[2]s
  installModes: [{type: OwnNamespace, supported: true}, {type: SingleNamespace, supported: true}, {type: MultiNamespace, supported: true}, {type: AllNamespaces, supported: true}]
  install:
    strategy: deployment
    spec:
      permissions:
        - serviceAccountName: %[1]s
          rules: [{apiGroups: [""], resources: [configmaps], verbs: [get]}]
      deployments:
        - name: %[1]s
          spec:
            selector: {matchLabels: {app: %[1]s}}
            template:
              metadata: {labels: {app: %[1]s}}
              spec:
                serviceAccountName: %[1]s
                containers: [{name: manager, image: %[3]q}]
`

// Bundle returns the files of the bundle's directory.
func (o Operator) Bundle() Files {
	if o.Channels == "" {
		o.Channels = "stable"
	}
	if o.Image == "" {
		o.Image = "registry.example/" + o.Package + ":" + o.Version
	}
	csv := fmt.Sprintf(csvFormat, o.Package, o.Version, o.Image)
	if o.Replaces != "" {
		csv += fmt.Sprintf("  replaces: %s.v%s\n", o.Package, o.Replaces)
	}
	const prefix = "  operators.operatorframework.io.bundle."
	files := Files{
		"manifests/csv.yaml":        csv + o.Spec,
		"metadata/annotations.yaml": "annotations:\n" + prefix + "package.v1: " + o.Package + "\n" + prefix + "channels.v1: " + o.Channels + "\n",
	}
	maps.Copy(files, o.Files)
	return files
}

// Tree writes bundles to a new directory, each as package/version, and returns it.
func Tree(tb testing.TB, operators ...Operator) string {
	dir := tb.TempDir()
	for _, o := range operators {
		o.Bundle().Write(tb, filepath.Join(dir, o.Package, o.Version))
	}
	return dir
}
