package chart

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"runtime/debug"
	"runtime/metrics"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
)

// This file runs in the renderer's own process.

func init() {
	if os.Getenv(childVariable) == "" {
		return
	}
	debug.SetMaxStack(maxStack)
	// The collector then works harder, before the watch gives up.
	debug.SetMemoryLimit(maxMemory / 2)
	go watchMemory()

	var result reply
	var err error
	result.Files, err = renderRequest()
	if err != nil {
		result.Error = fmt.Sprintf("%.2000s", err)
	}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// watchMemory also ends the process if whoever would stop it has gone.
func watchMemory() {
	parent := os.Getppid()
	samples := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	for range time.Tick(5 * time.Millisecond) {
		metrics.Read(samples)
		if samples[0].Value.Uint64() > maxMemory || os.Getppid() != parent {
			os.Exit(exitOutOfMemory)
		}
	}
}

func renderRequest() ([]File, error) {
	var r request
	if err := json.NewDecoder(os.Stdin).Decode(&r); err != nil {
		return nil, err
	}
	loaded, err := loader.LoadArchive(bytes.NewReader(r.Archive))
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, nil); err != nil {
		return nil, err
	}
	capabilities, err := capabilitiesFor(r.Release)
	if err != nil {
		return nil, err
	}

	// Helm's own check of a schema would follow its references to files and servers.
	const skipSchema = true
	options := common.ReleaseOptions{Name: r.Release.Name, Namespace: r.Release.Namespace, Revision: 1, IsInstall: true}
	values, err := valuesutil.ToRenderValuesWithSchemaValidation(loaded, nil, options, capabilities, skipSchema)
	if err != nil {
		return nil, err
	}
	rendered, err := engine.Engine{}.RenderWithContext(context.Background(), loaded, values)
	if err != nil {
		return nil, err
	}

	var files []File
	for _, crd := range loaded.CRDObjects() {
		files = append(files, File{Name: crd.Filename, Text: string(crd.File.Data)})
	}
	size := 0
	for _, name := range slices.Sorted(maps.Keys(rendered)) {
		size += len(rendered[name])
		if size > maxOutput {
			return nil, fmt.Errorf("%s takes its output beyond the limit of %d MiB", name, maxOutput>>20)
		}
		if path.Base(name) != "NOTES.txt" && strings.TrimSpace(rendered[name]) != "" {
			files = append(files, File{Name: name, Text: rendered[name]})
		}
	}
	return files, nil
}

func capabilitiesFor(release Release) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if release.KubeVersion == "" {
		return capabilities, nil
	}
	version, err := common.ParseKubeVersion(release.KubeVersion)
	if err != nil {
		return nil, err
	}
	capabilities.KubeVersion = *version
	return capabilities, nil
}
