package chart

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/Masterminds/sprig/v3"
	"helm.sh/helm/v4/pkg/chart/common"
	valuesutil "helm.sh/helm/v4/pkg/chart/common/util"
	helmchart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	"helm.sh/helm/v4/pkg/engine"
)

const notesFile = "NOTES.txt"

var errTooMuchOutput = fmt.Errorf("its output is beyond the limit of %d MiB", maxOutput>>20)

// render loads the chart anew, because working out its dependencies changes it.
func (r *renderer) render() (*Output, error) {
	loaded, err := loader.LoadArchive(bytes.NewReader(r.Archive))
	if err != nil {
		return nil, err
	}
	values, err := decodeValues(r.Release.Values)
	if err != nil {
		return nil, err
	}
	if err := chartutil.ProcessDependencies(loaded, values); err != nil {
		return nil, err
	}

	var objects objectList
	for _, crd := range loaded.CRDObjects() {
		if err := objects.addFile(crd.Filename, string(crd.File.Data)); err != nil {
			return nil, err
		}
	}
	output := &Output{}
	files := map[string]string{"the release's manifest": r.Release.Manifest}
	if r.Release.Manifest == "" {
		files, output.Warnings, err = r.runTemplates(loaded, values, objects.definedAPIs())
		if err != nil {
			return nil, err
		}
	}

	size := 0
	for _, name := range slices.Sorted(maps.Keys(files)) {
		size += len(files[name])
		if size > maxOutput {
			return nil, fmt.Errorf("at %s, %w", name, errTooMuchOutput)
		}
		if path.Base(name) == notesFile {
			continue
		}
		if err := objects.addFile(name, files[name]); err != nil {
			return nil, err
		}
	}
	output.Objects = objects.inOrder()
	output.Notes = strings.TrimSpace(files[path.Join(loaded.Name(), "templates", notesFile)])
	return output, nil
}

func (r *renderer) runTemplates(
	loaded *helmchart.Chart, values map[string]any, ownAPIs []string,
) (files map[string]string, warnings []string, err error) {
	capabilities, err := capabilitiesFor(r.Release, ownAPIs)
	if err != nil {
		return nil, nil, err
	}
	options := common.ReleaseOptions{
		Name:      r.Release.Name,
		Namespace: r.Release.Namespace,
		Revision:  max(r.Release.Revision, 1),
		IsInstall: !r.Release.IsUpgrade,
		IsUpgrade: r.Release.IsUpgrade,
	}
	// Helm's own check of a schema would follow its references to files and servers.
	const skipSchema = true
	root, err := valuesutil.ToRenderValuesWithSchemaValidation(loaded, values, options, capabilities, skipSchema)
	if err != nil {
		return nil, nil, err
	}
	merged, err := root.Table("Values")
	if err != nil {
		return nil, nil, err
	}
	var checker schemaChecker
	if err := checker.check(loaded, merged); err != nil {
		return nil, nil, err
	}

	helm := engine.Engine{CustomTemplateFuncs: r.functions()}
	files, err = helm.RenderWithContext(context.Background(), loaded, root)
	return files, checker.warnings, err
}

func capabilitiesFor(release Release, ownAPIs []string) (*common.Capabilities, error) {
	capabilities := common.DefaultCapabilities.Copy()
	if release.HasAllAPIs {
		capabilities.APIVersions = nil
	}
	capabilities.APIVersions = slices.Concat(capabilities.APIVersions, release.APIs, ownAPIs)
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

// varyingFunctions give another result each time.
var varyingFunctions = []string{
	"ago", "bcrypt", "encryptAES", "htpasswd", "shuffle", "uuidv4",
	"genCA", "genCAWithKey", "genPrivateKey",
	"genSelfSignedCert", "genSelfSignedCertWithKey", "genSignedCert", "genSignedCertWithKey",
	"randAlpha", "randAlphaNum", "randAscii", "randBytes", "randInt", "randNumeric",
}

// functions returns those that take the place of Helm's own.
func (r *renderer) functions() template.FuncMap {
	functions := template.FuncMap{
		"lookup": r.lookup,
		"keys":   sortedKeys,
		"values": valuesByKey,
		"now": func() time.Time {
			r.varies = true
			return time.Now().Add(r.clockShift)
		},
	}
	standard := sprig.TxtFuncMap()
	for _, name := range varyingFunctions {
		original := reflect.ValueOf(standard[name])
		noting := func(arguments []reflect.Value) []reflect.Value {
			r.varies = true
			return original.Call(arguments)
		}
		functions[name] = reflect.MakeFunc(original.Type(), noting).Interface()
	}
	return functions
}

// Helm's keys and values come in any order, which would restart pods for nothing.

func sortedKeys(dictionaries ...map[string]any) []string {
	keys := []string{}
	for _, dictionary := range dictionaries {
		keys = append(keys, slices.Sorted(maps.Keys(dictionary))...)
	}
	return keys
}

func valuesByKey(dictionary map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dictionary) {
		values = append(values, dictionary[key])
	}
	return values
}
