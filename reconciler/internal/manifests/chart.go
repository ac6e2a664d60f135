package manifests

import (
	"bytes"
	"embed"
	"io/fs"
	"strings"
	"text/template"

	"github.com/blang/semver/v4"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/chandler-dev/chandler/internal/version"
)

// chartFiles are the chart's own. Those that end in .tmpl are filled in first.
//
//go:embed chart
var chartFiles embed.FS

// chartValues is what those are filled in with.
type chartValues struct {
	Image        string
	Monitoring   bool
	ChartVersion string
	AppVersion   string
}

// Chart returns the files of a Helm chart, by path. Its objects are the same that [Controller] and the others return.
func Chart(settings Settings, monitoring bool) (map[string][]byte, error) {
	files, err := ownChartFiles(chartValues{
		Image:        settings.Image,
		Monitoring:   monitoring,
		ChartVersion: chartVersion(version.String()),
		AppVersion:   version.String(),
	})
	if err != nil {
		return nil, err
	}
	for name, objects := range chartObjects(settings) {
		var text bytes.Buffer
		if err := Write(&text, objects); err != nil {
			return nil, err
		}
		files["files/"+name+".yaml"] = text.Bytes()
	}
	return files, nil
}

// chartObjects sorts the objects into the files that the templates read.
func chartObjects(settings Settings) map[string][]runtime.Object {
	files := map[string][]runtime.Object{"monitoring": Monitoring()}
	for _, o := range CRDs() {
		name := "crds"
		if namespace, ok := o.(*corev1.Namespace); ok {
			name = "namespace-" + namespace.Name
		}
		files[name] = append(files[name], keptByHelm(o))
	}
	for _, o := range Controller(settings) {
		name := "controller"
		if _, ok := o.(*appsv1.Deployment); ok {
			name = "deployment"
		}
		files[name] = append(files[name], o)
	}
	return files
}

// keptByHelm returns a copy that helm uninstall leaves, since the operators would go with it.
func keptByHelm(o runtime.Object) runtime.Object {
	kept := o.DeepCopyObject()
	metadata := kept.(metav1.ObjectMetaAccessor).GetObjectMeta().(*metav1.ObjectMeta)
	metav1.SetMetaDataAnnotation(metadata, "helm.sh/resource-policy", "keep")
	return kept
}

func ownChartFiles(values chartValues) (map[string][]byte, error) {
	files := map[string][]byte{}
	err := fs.WalkDir(chartFiles, "chart", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		name, isTemplate := strings.CutSuffix(strings.TrimPrefix(path, "chart/"), ".tmpl")
		if isTemplate {
			files[name], err = fillIn(path, values)
		} else {
			files[name], err = chartFiles.ReadFile(path)
		}
		return err
	})
	return files, err
}

func fillIn(path string, values chartValues) ([]byte, error) {
	parsed, err := template.ParseFS(chartFiles, path)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	if err := parsed.Execute(&text, values); err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}

// chartVersion has to be a semantic one, which that of a build between releases may not be.
func chartVersion(programVersion string) string {
	parsed, err := semver.Parse(strings.TrimPrefix(programVersion, "v"))
	if err != nil {
		return "0.0.0"
	}
	return parsed.String()
}
