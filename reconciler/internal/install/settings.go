package install

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/chandler-dev/chandler/internal/oci/registry"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Site is the controller's settings that bear on a plan. The controller publishes them, for the commands to plan with.
type Site struct {
	Mirrors registry.Mirrors `json:"mirrors,omitempty"`
	Proxy   []corev1.EnvVar  `json:"proxy,omitempty"`
	// AllowedKinds, each as "Kind.group", may be in a bundle besides the usual ones.
	AllowedKinds []string `json:"allowedKinds,omitempty"`
	// Schedulers run in the cluster by other means.
	Schedulers []string `json:"schedulers,omitempty"`
	// PullSecret, in the controller's namespace, is tried for every registry.
	PullSecret string `json:"pullSecret,omitempty"`
	// RevisionFormat is the latest that the controller reads. The first release, which reads 1, does not say.
	RevisionFormat int `json:"revisionFormat,omitempty"`
	// AnswersQueries is set by a controller that the commands can ask.
	AnswersQueries bool `json:"answersQueries,omitempty"`
	// RequireGroup stops all change in a namespace that has no group, unless that is an administrators' one.
	RequireGroup bool `json:"requireGroup,omitempty"`
}

// Enforce returns a namespace's scope, with a fault if it lacks a group that the site requires.
func (s Site) Enforce(namespace string, scope Scope) Scope {
	isExempt := namespace == kube.Namespace || namespace == kube.OperatorsNamespace
	if s.RequireGroup && !isExempt && scope.Group == "" && scope.Fault == "" {
		scope.Fault = fmt.Sprintf("namespace %s has no OperatorGroup, and the controller runs with "+
			"--require-operator-group; create one there", namespace)
	}
	return scope
}

// Settings is everything besides the bundle that decides the rendered objects. Revisions store it.
type Settings struct {
	// Targets are the namespaces that the operator watches. None means all.
	Targets       []string `json:"targets,omitempty"`
	OperatorGroup string   `json:"operatorGroup,omitempty"`
	Config        *Config  `json:"config,omitempty"`
	Patches       []Patch  `json:"patches,omitempty"`
	Ignore        []Ignore `json:"ignore,omitempty"`
	Chart         *Chart   `json:"chart,omitempty"`
	// Probe is set only for a bundle that may have something to prove.
	Probe *Probe `json:"probe,omitempty"`
	// Proxy is passed to operators, unless Config names any of its variables.
	Proxy   []corev1.EnvVar  `json:"proxy,omitempty"`
	Mirrors registry.Mirrors `json:"mirrors,omitempty"`
	// SchedulerImage is set if the bundle has a scheduler that names none.
	SchedulerImage string `json:"schedulerImage,omitempty"`
}

// Config is a request's overrides for each of the package's Deployments. Revisions store it.
type Config struct {
	// Selector has no effect, as in OLM. It is kept so that a rollback can print the whole config.
	Selector     *metav1.LabelSelector        `json:"selector,omitempty"`
	NodeSelector map[string]string            `json:"nodeSelector,omitempty"`
	Tolerations  []corev1.Toleration          `json:"tolerations,omitempty"`
	Resources    *corev1.ResourceRequirements `json:"resources,omitempty"`
	EnvFrom      []corev1.EnvFromSource       `json:"envFrom,omitempty"`
	Env          []corev1.EnvVar              `json:"env,omitempty"`
	Volumes      []corev1.Volume              `json:"volumes,omitempty"`
	VolumeMounts []corev1.VolumeMount         `json:"volumeMounts,omitempty"`
	Affinity     *corev1.Affinity             `json:"affinity,omitempty"`
	Annotations  map[string]string            `json:"annotations,omitempty"`

	Replicas          *int32                        `json:"replicas,omitempty"`
	RuntimeClassName  string                        `json:"runtimeClassName,omitempty"`
	SchedulerName     string                        `json:"schedulerName,omitempty"`
	PriorityClassName string                        `json:"priorityClassName,omitempty"`
	ImagePullSecrets  []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
}
