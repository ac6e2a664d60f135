package reconciler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	operatorsv1 "github.com/operator-framework/api/pkg/operators/v1"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/internal/format/yamldoc"
	apiv1 "github.com/chandler-dev/chandler/reconciler/api/v1"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv0"
	"github.com/chandler-dev/chandler/reconciler/internal/olmv1"
)

// Declared is what some files ask for.
type Declared struct {
	Subscriptions     []v1alpha1.Subscription
	CatalogSources    []v1alpha1.CatalogSource
	ClusterExtensions []apiv1.ClusterExtension
	ClusterCatalogs   []apiv1.ClusterCatalog

	groups []operatorsv1.OperatorGroup
	csvs   []olm.ClusterServiceVersion
	// objects is everything to apply, as it was written.
	objects []*unstructured.Unstructured
	// local has, by name, the catalogs that come with the files.
	local map[string]*client.Client
	// isTenants is set if the files are a tenant's, who is not told of other namespaces' takeovers.
	isTenants bool
}

// Read adds a file of Subscriptions, ClusterExtensions, their catalogs, OperatorGroups,
// Namespaces and installed ClusterServiceVersions, as written by hand or printed by kubectl.
// An object that names no namespace is put in the given one.
func (d *Declared) Read(name string, data []byte, namespace string) catalog.Findings {
	documents, err := yamldoc.Parse(name, data)
	if err != nil {
		return yamldoc.Fault(name, err)
	}
	var findings catalog.Findings
	for _, document := range yamldoc.Objects(documents) {
		toApply, found := d.readDocument(document, namespace)
		findings = append(findings, found...)
		d.addObject(toApply, namespace)
	}

	keepLatest(&d.Subscriptions)
	keepLatest(&d.CatalogSources)
	keepLatest(&d.ClusterExtensions)
	keepLatest(&d.ClusterCatalogs)
	keepLatest(&d.groups)
	keepLatest(&d.csvs)
	return findings
}

// keepLatest sorts a list by namespace and name, and of several objects with one name keeps the last.
func keepLatest[T any, P olmv0.Object[T]](list *[]T) {
	latestFirst := slices.Clone(*list)
	slices.Reverse(latestFirst)
	*list = olmv0.Overlay[T, P](nil, latestFirst)
}

// readDocument returns the document's JSON if it is something to apply.
func (d *Declared) readDocument(document *yamldoc.Document, namespace string) ([]byte, catalog.Findings) {
	kind := document.Text("kind")
	switch kind {
	case olm.SubscriptionKind:
		content, findings := decodeInto(&d.Subscriptions, document, namespace)
		explainPatches(document, findings)
		findings = append(findings, checkSpec(document.At("spec"), document.Start)...)
		return content, slices.Concat(findings, checkChoices(document), checkUpgrade(document))
	case apiv1.ClusterExtensionKind:
		content, findings := decodeInto(&d.ClusterExtensions, document, "")
		explainPatches(document, findings)
		return content, slices.Concat(findings, checkExtension(document), checkUpgrade(document))
	case apiv1.ClusterCatalogKind:
		content, findings := decodeInto(&d.ClusterCatalogs, document, "")
		return content, append(findings, unknownKeys[apiv1.ClusterCatalogSpec](document.At("spec"))...)
	case olm.CatalogSourceKind:
		return decodeInto(&d.CatalogSources, document, namespace)
	case operatorsv1.OperatorGroupKind:
		return decodeInto(&d.groups, document, namespace)
	case kube.CSV:
		_, findings := decodeInto(&d.csvs, document, namespace)
		return nil, findings
	case "Namespace":
		return document.JSON, nil
	default:
		return nil, catalog.Findings{{
			Severity: catalog.Warning,
			Position: document.Start,
			Fault:    fmt.Sprintf("skipping this document, of kind %q", kind),
			Fix:      "apply it with kubectl",
		}}
	}
}

// decodeInto adds a document to a list.
func decodeInto[T any, P olmv0.Object[T]](
	list *[]T, document *yamldoc.Document, namespace string,
) ([]byte, catalog.Findings) {
	value, content, findings := yamldoc.Decode[T](document, yamldoc.IgnoreUnknown)
	findings = append(findings, checkTopLevel(document)...)
	object := P(&value)
	object.SetNamespace(namespaceOf(document.Text("kind"), object.GetNamespace(), namespace))
	if object.GetName() == "" {
		findings = append(findings, catalog.Finding{
			Severity: catalog.Error,
			Position: document.Start,
			Fault:    "the object has no name",
			Fix:      "set metadata.name",
		})
	}
	*list = append(*list, value)
	return content, findings
}

// namespaceOf is empty for a kind that belongs to none, whatever is written.
func namespaceOf(kind, written, fallback string) string {
	if slices.Contains([]string{"Namespace", apiv1.ClusterExtensionKind, apiv1.ClusterCatalogKind}, kind) {
		return ""
	}
	return cmp.Or(written, fallback)
}

// addObject keeps what a person writes of an object, and drops what kubectl prints besides.
func (d *Declared) addObject(content []byte, namespace string) {
	written := &unstructured.Unstructured{}
	if content == nil || written.UnmarshalJSON(content) != nil {
		return
	}
	ref := kube.RefOf(written)
	ref.Namespace = namespaceOf(ref.Kind, ref.Namespace, namespace)
	o := ref.Object()
	o.SetLabels(written.GetLabels())
	annotations := written.GetAnnotations()
	delete(annotations, kube.RevisionAnnotation)
	o.SetAnnotations(annotations)
	if spec := written.Object["spec"]; spec != nil {
		o.Object["spec"] = spec
	}
	d.objects = append(d.objects, o)
}

// checkTopLevel finds the keys that have slipped out of the spec. Without them, applying would remove their settings.
func checkTopLevel(document *yamldoc.Document) catalog.Findings {
	var findings catalog.Findings
	for key, value := range document.Members() {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "spec", "status"}, key) {
			findings = append(findings, catalog.Finding{
				Severity: catalog.Error,
				Position: value.Start,
				Fault:    fmt.Sprintf("unknown key %q", key),
				Fix:      "indent it under spec or metadata, or delete it",
			})
		}
	}
	return findings
}

// explainPatches gives a better fix to each finding of a patch that is not text.
func explainPatches(subscription *yamldoc.Document, findings catalog.Findings) {
	for i := range subscription.At("spec", "patches").Members() {
		for j, f := range findings {
			if strings.HasPrefix(f.Fault, "spec.patches["+i+"].patch ") {
				findings[j].Fix = `write "patch: |", so that the lines below it are text`
			}
		}
	}
}

// checkSpec finds the misspelt fields that the API server would drop in silence.
func checkSpec(spec *yamldoc.Document, at catalog.Position) catalog.Findings {
	if spec.Text("name") == "" || spec.Text("source") == "" {
		return catalog.Findings{{
			Severity: catalog.Error,
			Position: at,
			Fault:    "the Subscription lacks a package or a catalog",
			Fix:      "set spec.name and spec.source",
		}}
	}
	return unknownKeys[v1alpha1.SubscriptionSpec](spec)
}

// checkExtension is [checkSpec] for a ClusterExtension, and also reads its config and its selector.
func checkExtension(document *yamldoc.Document) catalog.Findings {
	extension, _, _ := yamldoc.Decode[apiv1.ClusterExtension](document, yamldoc.IgnoreUnknown)
	request := olmv1.RequestOf(&extension)
	if request.Owner.Namespace == "" || request.Owner.Package == "" {
		return catalog.Findings{{
			Severity: catalog.Error,
			Position: document.Start,
			Fault:    "the ClusterExtension lacks a namespace or a package",
			Fix:      "set spec.namespace and spec.source.catalog.packageName",
		}}
	}
	findings := unknownKeys[apiv1.ClusterExtensionSpec](document.At("spec"))
	if fault, fix, found := strings.Cut(request.Fault, "; "); found {
		at := document.Position("spec")
		findings = append(findings, catalog.Finding{Severity: catalog.Error, Position: at, Fault: fault, Fix: fix})
	}
	return findings
}

func unknownKeys[Spec any](spec *yamldoc.Document) catalog.Findings {
	if spec == nil {
		return nil
	}
	// Decoding the whole document has reported every other fault.
	_, _, findings := yamldoc.Decode[Spec](spec, catalog.Error)
	isOtherFault := func(f catalog.Finding) bool { return !strings.HasPrefix(f.Fault, "unknown key") }
	return slices.DeleteFunc(findings, isOtherFault)
}

// checkChoices finds the fields that have none of the values that they may take.
func checkChoices(subscription *yamldoc.Document) catalog.Findings {
	var findings catalog.Findings
	for _, field := range []struct{ name, careful, other string }{
		{"installPlanApproval", string(olm.ApprovalManual), string(olm.ApprovalAutomatic)},
		{"onFailure", string(v1alpha1.Hold), string(v1alpha1.Rollback)},
		{"deletionPolicy", string(v1alpha1.Orphan), string(v1alpha1.Delete)},
	} {
		value := subscription.Text("spec", field.name)
		if value == "" || value == field.careful || value == field.other {
			continue
		}
		findings = append(findings, catalog.Finding{
			Severity: catalog.Warning,
			Position: subscription.Position("spec", field.name),
			Fault:    fmt.Sprintf("spec.%s is %q, which is taken as %s", field.name, value, field.careful),
			Fix:      fmt.Sprintf("write %s or %s", field.careful, field.other),
		})
	}
	return findings
}

// checkUpgrade finds a window or an age that the controller could not read.
func checkUpgrade(document *yamldoc.Document) catalog.Findings {
	// Its other faults have been reported.
	sub, _, _ := yamldoc.Decode[v1alpha1.Subscription](document, yamldoc.IgnoreUnknown)
	fault := olmv0.RequestOf(&sub).Upgrade.Fault
	if fault == "" {
		return nil
	}
	fault, fix, _ := strings.Cut(fault, "; ")
	position := document.Position("spec", "upgrade")
	return catalog.Findings{{Severity: catalog.Error, Position: position, Fault: fault, Fix: fix}}
}

func (d *Declared) requesters() []requester {
	return requestersOf(d.Subscriptions, d.ClusterExtensions)
}

// namespaces returns the names of the Namespaces among the files.
func (d *Declared) namespaces() []string {
	var names []string
	for _, o := range d.objects {
		if o.GetKind() == "Namespace" {
			names = append(names, o.GetName())
		}
	}
	return names
}

// sources has each ClusterCatalog as a CatalogSource with no namespace.
func (d *Declared) sources() []v1alpha1.CatalogSource {
	return slices.Concat(d.CatalogSources, asSources(d.ClusterCatalogs))
}
