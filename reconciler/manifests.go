package reconciler

import (
	"fmt"
	"io"

	"github.com/chandler-dev/chandler/internal/files/atomicfile"
	"github.com/chandler-dev/chandler/reconciler/internal/manifests"
)

// FilesDir is where the controller's pods have the files of an [Installation].
const FilesDir = manifests.FilesDir

// An Installation says what [WriteManifests] prints.
type Installation struct {
	// Image runs the controller. Without one, only the CRDs and namespaces are printed.
	Image string
	// Args and Env are given to the controller.
	Args []string
	Env  map[string]string
	// Files are mounted in [FilesDir], by name, from a Secret.
	Files map[string][]byte
	// Monitoring adds a Service, a ServiceMonitor and alert rules, for the Prometheus Operator.
	Monitoring bool
}

func (i Installation) settings() manifests.Settings {
	return manifests.Settings{Image: i.Image, Args: i.Args, Env: envVars(i.Env), Files: i.Files}
}

// WriteManifests prints Chandler's own installation as YAML, for server-side apply.
func WriteManifests(w io.Writer, installation Installation) error {
	objects := manifests.CRDs()
	if installation.Image != "" {
		objects = append(objects, manifests.Controller(installation.settings())...)
	}
	if installation.Monitoring {
		objects = append(objects, manifests.Monitoring()...)
	}
	return manifests.Write(w, objects)
}

// WriteChart writes what [WriteManifests] does, as a Helm chart, in a directory that is new or empty.
func WriteChart(dir string, installation Installation) error {
	if err := atomicfile.Finish(dir); err != nil {
		return err
	}
	if !atomicfile.IsEmpty(dir) {
		return fmt.Errorf("%s is not empty; name a new directory, or remove that one first", dir)
	}
	files, err := manifests.Chart(installation.settings(), installation.Monitoring)
	if err != nil {
		return err
	}
	return atomicfile.WriteFiles(dir, files)
}
