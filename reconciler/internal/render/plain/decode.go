package plain

import (
	"bytes"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/json"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
	"github.com/chandler-dev/chandler/reconciler/internal/render/objectset"
	"github.com/chandler-dev/chandler/reconciler/internal/render/overrides"
)

// maxNotedFields is how many of an object's unknown fields a note names.
const maxNotedFields = 3

// Decode passes a known kind through its Go type, since the API server refuses
// fields that authors leave in and OLM drops.
func Decode(
	set *objectset.Set, gvk schema.GroupVersionKind, name string, data []byte,
) (*unstructured.Unstructured, error) {
	if !kube.Scheme().Recognizes(gvk) {
		o := &unstructured.Unstructured{}
		if err := o.UnmarshalJSON(data); err != nil {
			return nil, err
		}
		return o, nil
	}

	typed, err := kube.Scheme().New(gvk)
	if err != nil {
		return nil, err
	}
	unknownFields, err := json.UnmarshalStrict(data, typed, json.DisallowUnknownFields)
	if err != nil {
		return nil, err
	}
	if len(unknownFields) > 0 {
		set.Notef("%s %s: dropping %s", gvk.Kind, name, listFields(unknownFields))
	}
	normalize(set, typed)
	return kube.Unstructured(typed)
}

func listFields(unknownFields []error) string {
	var phrases []string
	for _, field := range unknownFields[:min(len(unknownFields), maxNotedFields)] {
		phrases = append(phrases, "the "+field.Error())
	}
	return strings.Join(phrases, ", ")
}

// normalize writes an object as the API server will hold it, so that it is accepted and shows no drift.
func normalize(set *objectset.Set, typed runtime.Object) {
	switch o := typed.(type) {
	case *rbacv1.RoleBinding:
		completeBinding(&o.RoleRef, o.Subjects, set.Owner.Namespace)
	case *rbacv1.ClusterRoleBinding:
		completeBinding(&o.RoleRef, o.Subjects, set.Owner.Namespace)
	case *rbacv1.ClusterRole:
		// The cluster fills in the rules of an aggregated role.
		if o.AggregationRule != nil {
			o.Rules = nil
		}
	case *corev1.Secret:
		FoldStringData(o)
	case *appsv1.Deployment:
		overrides.Apply(set, o)
	case *appsv1.DaemonSet:
		if set.SetsUpNodes(o.Name) {
			overrides.Configure(set, &o.Spec.Template)
		}
		overrides.Adapt(set, o, &o.Spec.Template.Spec)
	case *appsv1.StatefulSet:
		overrides.Adapt(set, o, &o.Spec.Template.Spec)
	case *batchv1.CronJob:
		overrides.Adapt(set, o, &o.Spec.JobTemplate.Spec.Template.Spec)
	case *corev1.Pod:
		overrides.Adapt(set, o, &o.Spec)
	case *batchv1.Job:
		overrides.Adapt(set, o, &o.Spec.Template.Spec)
		keepFinishedJob(set, o)
	case *apiextensionsv1.CustomResourceDefinition:
		dropBlankCABundle(o)
	}
}

func completeBinding(role *rbacv1.RoleRef, subjects []rbacv1.Subject, namespace string) {
	role.APIGroup = rbacv1.GroupName
	for i, subject := range subjects {
		if subject.Kind == rbacv1.ServiceAccountKind && subject.Namespace == "" {
			subjects[i].Namespace = namespace
		}
	}
}

// FoldStringData turns stringData into data. If the server did that, the data would seem not to be Chandler's.
func FoldStringData(secret *corev1.Secret) {
	for key, value := range secret.StringData {
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[key] = []byte(value)
	}
	secret.StringData = nil
}

// keepFinishedJob stops Kubernetes from deleting a Job, which repair would then run again.
func keepFinishedJob(set *objectset.Set, job *batchv1.Job) {
	if job.Spec.TTLSecondsAfterFinished != nil {
		set.Notef("Job %s: dropping ttlSecondsAfterFinished, so that it runs only once", job.Name)
		job.Spec.TTLSecondsAfterFinished = nil
	}
}

// dropBlankCABundle removes the placeholder that generators leave in a conversion webhook.
func dropBlankCABundle(crd *apiextensionsv1.CustomResourceDefinition) {
	conversion := crd.Spec.Conversion
	if conversion == nil || conversion.Webhook == nil || conversion.Webhook.ClientConfig == nil {
		return
	}
	config := conversion.Webhook.ClientConfig
	if len(bytes.TrimSpace(config.CABundle)) == 0 {
		config.CABundle = nil
	}
}
