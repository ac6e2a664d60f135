package bundle

import (
	"crypto/sha256"
	"sync"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
)

// The kinds that make a bundle a package of their own.
const (
	KindRuntimeClass = "RuntimeClass"
	KindScheduler    = "KubeSchedulerConfiguration"
	kindCSV          = "ClusterServiceVersion"
	kindCRD          = "CustomResourceDefinition"
	kindDaemonSet    = "DaemonSet"
)

// maxFileSize is the limit of one manifest, and of a whole bundle image too.
const maxFileSize = 256 << 20

// An object is a manifest and what it says of its bundle.
type object struct {
	catalog.Manifest
	at         catalog.Position
	properties []catalog.Property
	// apis are those that a CRD defines.
	apis []catalog.GVK
	csv  *csvFacts
	// plugins are those that a scheduler enables, and the official image lacks.
	plugins []extraPlugin
	setup   *setupFacts
}

func (o *object) addProperty(p catalog.Property) { o.properties = append(o.properties, p) }

// atLine returns the position of a line of the object's file.
func (o *object) atLine(line int) catalog.Position {
	return catalog.Position{File: o.at.File, Line: line}
}

// A parsedFile depends only on the file's content, so its positions name no file.
type parsedFile struct {
	report
	objects []object
}

// A fileCache parses each distinct file once, since many versions of a package share their CRDs.
type fileCache struct{ byContent sync.Map }

func (c *fileCache) parse(data []byte) *parsedFile {
	type cacheEntry struct {
		once sync.Once
		file parsedFile
	}
	stored, _ := c.byContent.LoadOrStore(sha256.Sum256(data), &cacheEntry{})
	entry := stored.(*cacheEntry)

	entry.once.Do(func() { entry.file.parse(data) })
	return &entry.file
}

var parsers = sync.Pool{New: func() any { return new(yamldoc.Parser) }}

// parse keeps nothing of the documents, whose memory the next file takes.
func (f *parsedFile) parse(data []byte) {
	parser := parsers.Get().(*yamldoc.Parser)
	defer parsers.Put(parser)

	documents, err := parser.Parse("", data)
	if err != nil {
		f.findings = yamldoc.Fault("", err)
		return
	}
	for _, d := range yamldoc.Objects(documents) {
		f.readObject(d)
	}
}

// decode reads a document into a T, and adds what is wrong with it to the file's findings.
// It also returns the document's JSON with any repairs.
func decode[T any](f *parsedFile, d *yamldoc.Document, unknown yamldoc.UnknownKeys) (T, []byte) {
	value, repaired, findings := yamldoc.Decode[T](d, unknown)
	f.findings = append(f.findings, findings...)
	return value, repaired
}

// These types name the fields that must be text, so that decoding quotes a number or a boolean there.
type (
	objectMeta struct {
		Name        string            `json:"name"`
		Labels      map[string]string `json:"labels"`
		Annotations map[string]string `json:"annotations"`
	}
	anyObject struct {
		Metadata objectMeta `json:"metadata"`
	}
	configMap struct {
		Metadata objectMeta        `json:"metadata"`
		Data     map[string]string `json:"data"`
	}
)

// readObject adds one object. The reader of each kind fills in what it learns, and returns the repaired JSON.
func (f *parsedFile) readObject(d *yamldoc.Document) {
	o := object{at: d.Start}
	var data []byte
	switch d.Text("kind") {
	case "":
		f.add(catalog.Warning, d.Start, "skipping this document, which has no kind",
			"give it an apiVersion and a kind, or move it out of the manifests")
		return
	case kindCSV:
		data = f.readCSV(d, &o)
	case kindCRD:
		data = f.readCRD(d, &o)
	case KindRuntimeClass:
		data = f.readRuntimeClass(d, &o)
	case KindScheduler:
		data = f.readScheduler(d, &o)
	case kindDaemonSet:
		data = f.readDaemonSet(d, &o)
	case "ConfigMap":
		_, data = decode[configMap](f, d, yamldoc.IgnoreUnknown)
	default:
		_, data = decode[anyObject](f, d, yamldoc.IgnoreUnknown)
	}

	manifest, err := newManifest(data, d.IsCanonical())
	if err != nil {
		f.add(catalog.Error, d.Start, err.Error(), "make it a Kubernetes object, with each key once")
		return
	}
	o.Manifest = manifest
	f.objects = append(f.objects, o)
}

func newManifest(data []byte, isCanonical bool) (catalog.Manifest, error) {
	if isCanonical {
		return catalog.NewManifest(data)
	}
	canonical, err := catalog.CanonicalJSON(data)
	if err != nil {
		return catalog.Manifest{}, err
	}
	return catalog.NewManifest(canonical)
}

// A customResourceDefinition has the fields that name a CRD's APIs.
type customResourceDefinition struct {
	Metadata objectMeta `json:"metadata"`
	Spec     struct {
		Group string `json:"group"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		// Version is from v1beta1.
		Version  string       `json:"version"`
		Versions []crdVersion `json:"versions"`
	} `json:"spec"`
}

type crdVersion struct {
	Name string `json:"name"`
}

func (f *parsedFile) readCRD(d *yamldoc.Document, o *object) []byte {
	crd, data := decode[customResourceDefinition](f, d, yamldoc.IgnoreUnknown)
	for _, version := range append(crd.Spec.Versions, crdVersion{Name: crd.Spec.Version}) {
		if version.Name == "" {
			continue
		}
		api := catalog.GVK{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
		o.apis = append(o.apis, api)
		o.addProperty(catalog.NewProperty(catalog.TypeGVK, api))
	}
	return data
}
