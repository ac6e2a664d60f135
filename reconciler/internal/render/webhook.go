package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const httpsPort = 443

func injected() map[string]string { return map[string]string{kube.InjectCAAnnotation: "true"} }

// addWebhooks adds webhooks and APIServices. Their certificates come from the service CA, so no key is ever in a plan.
func (r *renderer) addWebhooks(deployments map[string]*appsv1.Deployment) {
	services := map[string]*corev1.Service{}
	expose := func(deployment string, port int32, target *intstr.IntOrString) string {
		d := deployments[deployment]
		if d == nil || d.Spec.Selector == nil {
			r.failf("a webhook or APIService names the Deployment %q, which the ClusterServiceVersion lacks", deployment)
			return ""
		}
		if services[deployment] == nil {
			services[deployment] = r.serve(d)
		}
		service := services[deployment]
		service.Spec.Ports = replaceByKey(service.Spec.Ports,
			[]corev1.ServicePort{{Name: fmt.Sprint(port), Port: port, TargetPort: *cmp.Or(target, new(intstr.FromInt32(port)))}},
			func(p corev1.ServicePort) string { return p.Name })
		r.add(service)
		return service.Name
	}
	for _, w := range r.csv.Spec.WebhookDefinitions {
		w.ContainerPort = cmp.Or(w.ContainerPort, httpsPort)
		if service := expose(w.DeploymentName, w.ContainerPort, w.TargetPort); w.Type == olm.ConversionWebhook {
			r.addConversion(w, service)
		} else {
			r.addAdmission(w, service)
		}
	}
	for _, api := range r.csv.Spec.APIServiceDefinitions.Owned {
		port := cmp.Or(api.ContainerPort, httpsPort)
		service := expose(api.DeploymentName, port, nil)
		if service == "" {
			continue
		}
		r.add(&apiregistrationv1.APIService{
			ObjectMeta: metav1.ObjectMeta{Name: api.Version + "." + api.Group, Annotations: injected()},
			Spec: apiregistrationv1.APIServiceSpec{
				Group: api.Group, Version: api.Version, GroupPriorityMinimum: 2000, VersionPriority: 15,
				Service: &apiregistrationv1.ServiceReference{Namespace: r.Owner.Namespace, Name: service, Port: &port},
			},
		})
	}
}

// serve returns a Deployment's Service, and mounts its certificate where OLM does.
func (r *renderer) serve(d *appsv1.Deployment) *corev1.Service {
	service := &corev1.Service{ObjectMeta: r.local(strings.ReplaceAll(d.Name, ".", "-") + "-service"), Spec: corev1.ServiceSpec{Selector: d.Spec.Selector.MatchLabels}}
	if len(service.Name) > 63 {
		service.Name = kube.Name(d.Name)
	}
	secret, pod := service.Name+"-cert", &d.Spec.Template.Spec
	service.Annotations = map[string]string{kube.ServingCertAnnotation: secret}
	for _, mount := range []struct{ volume, path, file string }{
		{"apiservice-cert", "/apiserver.local.config/certificates", "apiserver"},
		{"webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls"},
	} {
		for i := range pod.Containers {
			c := &pod.Containers[i]
			c.VolumeMounts = append(slices.DeleteFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool {
				displaced := strings.TrimSuffix(m.MountPath, "/") == mount.path
				// Its Secret would have come from cert-manager, and the pod would wait for it for ever.
				pod.Volumes = slices.DeleteFunc(pod.Volumes, func(v corev1.Volume) bool {
					return displaced && v.Name == m.Name && mounts(pod, m.Name, mount.path) == 0
				})
				return displaced
			}), corev1.VolumeMount{Name: mount.volume, MountPath: mount.path})
		}
		items := []corev1.KeyToPath{{Key: corev1.TLSCertKey, Path: mount.file + ".crt"}, {Key: corev1.TLSPrivateKeyKey, Path: mount.file + ".key"}}
		pod.Volumes = replaceByKey(pod.Volumes,
			[]corev1.Volume{{Name: mount.volume, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: secret, Items: items}}}},
			func(v corev1.Volume) string { return v.Name })
	}
	// Servers built on Kubernetes's libraries delegate authentication, even plain webhooks.
	account := accountOf(pod.ServiceAccountName)
	r.bind(account, "", r.name(account+"-auth-delegator"), "ClusterRole", "system:auth-delegator")
	r.bind(account, metav1.NamespaceSystem, r.name(account+"-auth-reader"), "Role", "extension-apiserver-authentication-reader")
	return service
}

// mounts counts the uses of a volume, other than at one path of a regular container.
func mounts(pod *corev1.PodSpec, volume, exceptAt string) (count int) {
	for i, c := range slices.Concat(pod.Containers, pod.InitContainers) {
		for _, m := range c.VolumeMounts {
			if m.Name == volume && (i >= len(pod.Containers) || strings.TrimSuffix(m.MountPath, "/") != exceptAt) {
				count++
			}
		}
	}
	return count
}

func (r *renderer) addAdmission(w olm.WebhookDescription, service string) {
	for _, rule := range w.Rules {
		if slices.ContainsFunc(rule.APIGroups, func(group string) bool {
			return group == "*" || group == olm.GroupName || group == admissionv1.GroupName
		}) {
			r.failf("webhook %s intercepts the groups %v, and so could keep itself from being removed", w.GenerateName, rule.APIGroups)
		}
	}
	var selector *metav1.LabelSelector
	if len(r.Targets) > 0 {
		selector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: r.Targets}}}
	}
	meta := metav1.ObjectMeta{Name: r.name(w.GenerateName), Annotations: injected()}
	config := admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: r.Owner.Namespace, Name: service, Path: w.WebhookPath, Port: &w.ContainerPort}}
	if w.Type == olm.MutatingAdmissionWebhook {
		webhook := w.GetMutatingWebhook(r.Owner.Namespace, selector, nil)
		webhook.ClientConfig = config
		r.add(&admissionv1.MutatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.MutatingWebhook{webhook}})
	} else {
		webhook := w.GetValidatingWebhook(r.Owner.Namespace, selector, nil)
		webhook.ClientConfig = config
		r.add(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: meta, Webhooks: []admissionv1.ValidatingWebhook{webhook}})
	}
}

func (r *renderer) addConversion(w olm.WebhookDescription, service string) {
	for _, name := range w.ConversionCRDs {
		i := r.find(kube.CRD, "", name)
		if i < 0 {
			r.failf("conversion webhook %s is for the CRD %s, which the bundle lacks", w.GenerateName, name)
			continue
		}
		crd := kube.As[apiextensionsv1.CustomResourceDefinition](r.Objects[i])
		crd.Annotations = merged(crd.Annotations, injected())
		crd.Spec.Conversion = &apiextensionsv1.CustomResourceConversion{Strategy: apiextensionsv1.WebhookConverter, Webhook: &apiextensionsv1.WebhookConversion{
			ConversionReviewVersions: w.AdmissionReviewVersions,
			ClientConfig: &apiextensionsv1.WebhookClientConfig{Service: &apiextensionsv1.ServiceReference{
				Namespace: r.Owner.Namespace, Name: service, Path: cmp.Or(w.WebhookPath, new("/")), Port: &w.ContainerPort,
			}},
		}}
		r.add(crd)
	}
}
