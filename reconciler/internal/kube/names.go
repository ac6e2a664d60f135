// Package kube holds what every part of the reconciler needs of Kubernetes: a
// connection, references to objects, server-side apply, and Chandler's labels.
package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/chandler-dev/chandler/internal/must"
)

// Namespace is the controller's own. Its catalogs are seen from every other.
const Namespace = "olm"

// CatalogPort is where the pod of a catalog serves it.
const CatalogPort = 50051

// OperatorsNamespace is where administrators subscribe to operators for the whole cluster.
const OperatorsNamespace = "operators"

// Prefix begins the key of each of Chandler's own labels and annotations.
const Prefix = "chandler.dev/"

// The labels and annotations that Chandler writes.
const (
	// ManagedLabel selects what the controller watches. Ownership is proved by a revision, not by this label.
	ManagedLabel   = "chandler.dev/managed"
	PackageLabel   = "chandler.dev/package"
	NamespaceLabel = "chandler.dev/namespace"
	// CatalogLabel is on the pods that serve catalogs.
	CatalogLabel = "chandler.dev/catalog"
	// ServingLabel is on the one of the controller's pods that serves the ClusterCatalogs.
	ServingLabel = "chandler.dev/serves-catalogs"
	// ChartLabel is on each object that comes from a Helm chart, but for its CRDs.
	ChartLabel = "chandler.dev/from-chart"
	// TaskLabel is on each pod that works on a node for an install, and holds its [Task].
	TaskLabel = "chandler.dev/node-task"
	// TaskHashAnnotation, on such a pod, tells one version of its work from another.
	TaskHashAnnotation = "chandler.dev/task-hash"
	// StandsInAnnotation is on a runtime class that is only for probes, and names the class that it stands in for.
	StandsInAnnotation = "chandler.dev/probes-for"
	// CRDSourceAnnotation holds the package and version that a CRD came from.
	CRDSourceAnnotation = "chandler.dev/source"
	// PatchedInAnnotation holds the namespace of the install that has patched a CRD.
	PatchedInAnnotation = "chandler.dev/patched-in"
	// DetachedAnnotation holds the name of the bundle that an object was left running from.
	DetachedAnnotation = "chandler.dev/detached"
	// RevisionAnnotation is on a request. It lets a restored copy wait for its revisions.
	RevisionAnnotation = "chandler.dev/revision"

	ServingCertAnnotation = "service.beta.openshift.io/serving-cert-secret-name"
	InjectCAAnnotation    = "service.beta.openshift.io/inject-cabundle"
	// AlsoTrustAnnotation holds more CAs, as PEM, for the service CA to inject beside its own.
	AlsoTrustAnnotation = "chandler.dev/also-trust"
)

// A Task is what a pod does on a node, for a package of runtime classes or schedulers.
type Task string

// The tasks.
const (
	SetupTask          Task = "setup"
	UndoTask           Task = "undo"
	ClassProbeTask     Task = "class-probe"
	SchedulerProbeTask Task = "scheduler-probe"
)

// TaskOf returns that of a pod with some labels. It is empty for any other pod.
func TaskOf(labels map[string]string) Task { return Task(labels[TaskLabel]) }

// The annotations that OLM gives a ClusterServiceVersion and its pods, and that operators read.
const (
	TargetsAnnotation    = "olm.targetNamespaces"
	PropertiesAnnotation = "operatorframework.io/properties"
)

// The annotations with which Helm marks a hook, and the objects of a release.
const (
	HookAnnotation          = "helm.sh/hook"
	HelmReleaseAnnotation   = "meta.helm.sh/release-name"
	HelmNamespaceAnnotation = "meta.helm.sh/release-namespace"
)

// OLMCAAnnotation is on the pods and Secrets that have one of OLM's certificates.
const OLMCAAnnotation = "olmcahash"

// OLMCAReplaced is that annotation's value on a pod that has to start again with the service CA's certificate.
const OLMCAReplaced = "replaced"

// ConditionVariable tells an operator the name of its OperatorCondition.
const ConditionVariable = "OPERATOR_CONDITION_NAME"

// The labels with which OLM marks an operator's objects, and that scripts select by.
const (
	ComponentLabelPrefix   = "operators.coreos.com/"
	OLMOwnerLabel          = "olm.owner"
	OLMOwnerKindLabel      = "olm.owner.kind"
	OLMOwnerNamespaceLabel = "olm.owner.namespace"
)

// The kinds that get treatment of their own.
const (
	APIService        = "APIService"
	CRD               = "CustomResourceDefinition"
	CSV               = "ClusterServiceVersion"
	DaemonSet         = "DaemonSet"
	Deployment        = "Deployment"
	OperatorCondition = "OperatorCondition"
	RuntimeClass      = "RuntimeClass"
)

// IsRecord reports whether objects of a kind only tell of an install, and are no part of what runs.
func IsRecord(kind string) bool { return kind == CSV || kind == OperatorCondition }

// Hash returns the SHA-256 of a value's JSON, in hexadecimal.
func Hash[T any](value T) string {
	sum := sha256.New()
	must.Do(json.NewEncoder(sum).Encode(value))
	return hex.EncodeToString(sum.Sum(nil))
}

// SchedulerLease names the Lease of the scheduler that Chandler runs for a package.
func SchedulerLease(namespace, packageName string) string {
	return Name(packageName+"-lease", namespace, packageName)
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// Name returns a DNS label that begins like readable, and differs for any other arguments.
// Objects in clusters have these names, so its results must never change.
func Name(readable string, distinguishing ...string) string {
	const maxPrefix = 54
	prefix := notInLabel.ReplaceAllString(strings.ToLower(readable), "-")
	prefix = prefix[:min(len(prefix), maxPrefix)]
	prefix = strings.Trim(prefix, "-")

	suffix := Hash(append(distinguishing, readable))[:8]
	if prefix == "" {
		return suffix
	}
	return prefix + "-" + suffix
}
