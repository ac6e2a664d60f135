package bundle

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	corev1 "k8s.io/api/core/v1"

	"github.com/chandler-dev/chandler/catalog"
	"github.com/chandler-dev/chandler/internal/format/crdschema"
)

// TemplatePaths says where each kind of workload has its pods' template. A Pod has the fields of one itself.
var TemplatePaths = map[string][]string{
	"CronJob":               {"spec", "jobTemplate", "spec", "template"},
	"DaemonSet":             {"spec", "template"},
	"Deployment":            {"spec", "template"},
	"Job":                   {"spec", "template"},
	"Pod":                   {},
	"ReplicaSet":            {"spec", "template"},
	"ReplicationController": {"spec", "template"},
	"StatefulSet":           {"spec", "template"},
}

// keptWhole are the kinds that say what a bundle may do, or what it offers to pods. All are small.
var keptWhole = []string{
	"ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding",
	"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	KindRuntimeClass, KindScheduler,
}

func (p *Publisher) summarise(inline *catalog.Bundle) (*storedSummary, error) {
	objects, err := p.abridge(inline)
	if err != nil {
		return nil, err
	}
	return storeSummary(objects)
}

// abridge gives the same objects for the same content, however its files are named and spelt.
func (p *Publisher) abridge(inline *catalog.Bundle) ([]jsontext.Value, error) {
	byName := func(a, b catalog.Manifest) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name), bytes.Compare(a.Sum[:], b.Sum[:]))
	}
	setup, hasSetup := NodeSetup(inline)
	var objects []jsontext.Value
	for _, m := range slices.SortedFunc(slices.Values(inline.Manifests), byName) {
		object, err := p.abridgeManifest(m, hasSetup && m.Sum == setup.Sum)
		if err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// abridgeManifest keeps only the name of most kinds, so nothing of a Secret reaches a catalog.
func (p *Publisher) abridgeManifest(m catalog.Manifest, isNodeSetup bool) ([]byte, error) {
	switch {
	case m.Kind == kindCSV:
		csv := DecodeInstall(&catalog.Bundle{Manifests: []catalog.Manifest{m}})
		return withSpec(m, abridgeCSV(csv.Spec))
	case m.Kind == kindCRD:
		return p.crds.abridge(m)
	case slices.Contains(keptWhole, m.Kind) || isNodeSetup:
		data, err := m.JSON()
		if err != nil {
			return nil, err
		}
		return catalog.CanonicalJSON(data)
	case TemplatePaths[m.Kind] != nil:
		return abridgeWorkload(m)
	default:
		return withSpec(m, struct{}{})
	}
}

// withSpec returns an object that has a manifest's type and name, and that spec.
func withSpec[Spec any](m catalog.Manifest, spec Spec) ([]byte, error) {
	type metadata struct {
		Name string `json:"name"`
	}
	data, err := json.Marshal(struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Metadata   metadata `json:"metadata"`
		Spec       Spec     `json:"spec,omitzero"`
	}{m.APIVersion, m.Kind, metadata{m.Name}, spec})
	if err != nil {
		return nil, err
	}
	return catalog.CanonicalJSON(data)
}

// An abridgedCSV has what olm.csv.metadata lacks, and the install modes.
type abridgedCSV struct {
	Install      olm.NamedInstallStrategy `json:"install"`
	InstallModes []olm.InstallMode        `json:"installModes,omitempty"`
	Webhooks     []olm.WebhookDescription `json:"webhookdefinitions,omitempty"`
}

func abridgeCSV(spec olm.ClusterServiceVersionSpec) abridgedCSV {
	install := spec.InstallStrategy
	install.StrategySpec.DeploymentSpecs = nil
	for _, deployment := range spec.InstallStrategy.StrategySpec.DeploymentSpecs {
		kept := olm.StrategyDeploymentSpec{Name: deployment.Name}
		kept.Spec.Template.Spec = abridgePod(deployment.Spec.Template.Spec)
		install.StrategySpec.DeploymentSpecs = append(install.StrategySpec.DeploymentSpecs, kept)
	}
	return abridgedCSV{Install: install, InstallModes: spec.InstallModes, Webhooks: spec.WebhookDefinitions}
}

func abridgeWorkload(m catalog.Manifest) ([]byte, error) {
	data, err := m.JSON()
	if err != nil {
		return nil, err
	}
	var workload struct {
		Spec struct {
			corev1.PodSpec
			templateSpec
			cronJobSpec
		}
	}
	// It may be a custom resource whose kind is named like a workload's. What does not fit is left out.
	_ = json.Unmarshal(data, &workload)

	switch m.Kind {
	case "Pod":
		return withSpec(m, abridgePod(workload.Spec.PodSpec))
	case "CronJob":
		var spec cronJobSpec
		spec.JobTemplate.Spec = workload.Spec.JobTemplate.Spec.abridged()
		return withSpec(m, spec)
	default:
		return withSpec(m, workload.Spec.abridged())
	}
}

// A templateSpec is the part of a workload's spec that has its pods.
type templateSpec struct {
	Template corev1.PodTemplateSpec `json:"template"`
}

func (s templateSpec) abridged() templateSpec {
	return templateSpec{Template: corev1.PodTemplateSpec{Spec: abridgePod(s.Template.Spec)}}
}

type cronJobSpec struct {
	JobTemplate struct {
		Spec templateSpec `json:"spec"`
	} `json:"jobTemplate"`
}

// abridgePod keeps a pod's images, and what it takes of its node.
func abridgePod(pod corev1.PodSpec) corev1.PodSpec {
	isOffHost := func(volume corev1.Volume) bool { return volume.HostPath == nil }
	onHost := slices.DeleteFunc(slices.Clone(pod.Volumes), isOffHost)
	return corev1.PodSpec{
		HostIPC:        pod.HostIPC,
		HostNetwork:    pod.HostNetwork,
		HostPID:        pod.HostPID,
		Volumes:        onHost,
		InitContainers: abridgeContainers(pod.InitContainers, onHost),
		Containers:     abridgeContainers(pod.Containers, onHost),
	}
}

func abridgeContainers(containers []corev1.Container, onHost []corev1.Volume) []corev1.Container {
	isOffHost := func(mount corev1.VolumeMount) bool {
		return !slices.ContainsFunc(onHost, func(volume corev1.Volume) bool { return volume.Name == mount.Name })
	}
	isNoImage := func(variable corev1.EnvVar) bool { return !strings.HasPrefix(variable.Name, RelatedImagePrefix) }
	var kept []corev1.Container
	for _, container := range containers {
		kept = append(kept, corev1.Container{
			Name:            container.Name,
			Image:           container.Image,
			Env:             slices.DeleteFunc(slices.Clone(container.Env), isNoImage),
			VolumeMounts:    slices.DeleteFunc(slices.Clone(container.VolumeMounts), isOffHost),
			SecurityContext: container.SecurityContext,
		})
	}
	return kept
}

// A crdCache has abridged CRDs by the sums of the whole ones. Most versions of a package share theirs.
type crdCache struct {
	mutex    sync.Mutex
	abridged map[[sha256.Size]byte][]byte
}

func (c *crdCache) abridge(m catalog.Manifest) ([]byte, error) {
	c.mutex.Lock()
	object, ok := c.abridged[m.Sum]
	c.mutex.Unlock()
	if ok {
		return object, nil
	}

	data, err := m.JSON()
	if err != nil {
		return nil, err
	}
	object, err = withSpec(m, crdschema.Read(data).Abridged())
	if err != nil {
		return nil, err
	}

	c.mutex.Lock()
	defer c.mutex.Unlock()
	// Bundles come package by package, so what is forgotten is seldom needed again.
	const maxCached = 512
	if c.abridged == nil || len(c.abridged) >= maxCached {
		c.abridged = map[[sha256.Size]byte][]byte{}
	}
	c.abridged[m.Sum] = object
	return object, nil
}
