package controller

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"strconv"
	"time"

	olm "github.com/operator-framework/api/pkg/operators/v1alpha1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
	"github.com/chandler-dev/chandler/reconciler/internal/apply"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	registryPort   = 50051
	catalogManager = "chandler-catalogs"
)

// podState is what is known of the pod that serves a catalog's image.
type podState struct {
	// polled is the spec that the last poll was for, and due when the next one is.
	polled  int64
	due     time.Time
	errPoll error
	// wanted is the image that the Deployment has, and serving the last that it rolled out.
	wanted, serving  string
	address, waiting string
	// applied holds the hash of each object as it was last applied, with its fingerprint afterwards.
	applied map[kube.Ref][2]string
}

func podMeta(cs *v1alpha1.CatalogSource) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: cs.Namespace, Name: kube.Name("catalog-" + cs.Name), Labels: map[string]string{kube.ManagedLabel: "true"},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: olm.CatalogSourceKind, Name: cs.Name, UID: cs.UID, Controller: new(true)}},
	}
}

// runPod pins a Deployment to the image's digest, and returns when to look again.
func (s *sources) runPod(ctx context.Context, cs *v1alpha1.CatalogSource, pod *podState, interval time.Duration) (time.Duration, error) {
	if pod.polled != cs.Generation || pod.errPoll != nil || interval > 0 && !time.Now().Before(pod.due) {
		var image string
		image, pod.errPoll = s.poll(ctx, cs, pod.wanted)
		// The status remembers the image across a restart, in case the registry is away.
		pod.polled, pod.due, pod.wanted = cs.Generation, time.Now().Add(wait.Jitter(interval, 0.1)), cmp.Or(image, pod.wanted, cs.Status.Image)
	}
	if pod.wanted == "" {
		return 0, pod.errPoll
	}
	meta := podMeta(cs)
	d := catalogDeployment(cs, meta, pod.wanted)
	if secret := s.controller.Site.PullSecret; secret != "" && cs.Namespace == kube.Namespace {
		d.Spec.Template.Spec.ImagePullSecrets = append(d.Spec.Template.Spec.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	service := &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{
		Selector: d.Spec.Selector.MatchLabels, Ports: []corev1.ServicePort{{Name: "grpc", Port: registryPort, TargetPort: intstr.FromInt32(registryPort)}},
	}}
	key := client.ObjectKeyFromObject(service)
	if err := cmp.Or(s.ensure(ctx, pod, d), s.ensure(ctx, pod, service), s.controller.Client.Get(ctx, key, service)); err != nil {
		return 0, err
	}
	health, err := apply.CheckDeployment(ctx, s.controller.Client, key)
	// The Service's own address works also from outside the cluster's DNS.
	pod.address, pod.waiting = net.JoinHostPort(service.Spec.ClusterIP, strconv.Itoa(registryPort)), health.Waiting
	var next time.Duration
	if interval > 0 {
		next = max(time.Until(pod.due), time.Millisecond)
	}
	switch {
	case health.Waiting == "":
		pod.serving = pod.wanted
	case pod.serving == "" && cs.Status.Digest != "":
		// An earlier pod may be serving, from before a restart.
		pod.serving = "an earlier image"
		fallthrough
	default:
		next = min(cmp.Or(next, recheck), recheck)
	}
	return next, cmp.Or(pod.errPoll, err)
}

// poll costs one HEAD request, unless it finds a new image whose signature is to be verified.
func (s *sources) poll(ctx context.Context, cs *v1alpha1.CatalogSource, known string) (string, error) {
	images, err := s.controller.Images(ctx, cs.Namespace, cs.Spec.Secrets)
	if err != nil {
		return "", err
	}
	digest, err := images.Digest(ctx, s.controller.Site.Mirrors.Rewrite(cs.Spec.Image))
	if err == nil && digest.String() != known {
		err = images.Verify(ctx, digest)
	}
	if err != nil {
		return "", err
	}
	return digest.String(), nil
}

// ensure applies an object unless it is as this process last left it.
func (s *sources) ensure(ctx context.Context, pod *podState, typed runtime.Object) error {
	o, err := kube.Unstructured(typed)
	if err != nil {
		return err
	}
	ref, hash := kube.RefOf(o), kube.Hash(o)
	if same, err := s.controller.managed.matches(ctx, ref, pod.applied[ref][1]); err != nil || same && pod.applied[ref][0] == hash {
		return err
	}
	live, err := kube.Apply(ctx, s.controller.Client, o, catalogManager)
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	if pod.applied == nil {
		pod.applied = map[kube.Ref][2]string{}
	}
	pod.applied[ref] = [2]string{hash, fingerprint(live)}
	return nil
}

// removePod clears up after a source that had an image, and now has an address.
func (s *sources) removePod(ctx context.Context, cs *v1alpha1.CatalogSource, pod *podState) error {
	if *pod = (podState{}); cs.Status.Image == "" {
		return nil
	}
	c := s.controller.Client
	return cmp.Or(client.IgnoreNotFound(c.Delete(ctx, &appsv1.Deployment{ObjectMeta: podMeta(cs)})), client.IgnoreNotFound(c.Delete(ctx, &corev1.Service{ObjectMeta: podMeta(cs)})))
}

func catalogDeployment(cs *v1alpha1.CatalogSource, meta metav1.ObjectMeta, image string) *appsv1.Deployment {
	probe := func(period, failures int32) *corev1.Probe {
		return &corev1.Probe{ProbeHandler: corev1.ProbeHandler{GRPC: &corev1.GRPCAction{Port: registryPort}}, PeriodSeconds: period, TimeoutSeconds: 5, FailureThreshold: failures}
	}
	d := kube.Workload(meta, map[string]string{"chandler.dev/catalog": meta.Name}, corev1.Container{
		Name: "registry-server", Image: image, Resources: kube.Requests("10m", "50Mi"),
		Ports:        []corev1.ContainerPort{{Name: "grpc", ContainerPort: registryPort}},
		StartupProbe: probe(1, 300), ReadinessProbe: probe(2, 3), LivenessProbe: probe(10, 3),
	})
	config, pod := cmp.Or(cs.Spec.GrpcPodConfig, &olm.GrpcPodConfig{}), &d.Spec.Template.Spec
	container := &pod.Containers[0]
	// opm's images belong to this user, and write to their cache.
	pod.SecurityContext.RunAsUser, container.SecurityContext.ReadOnlyRootFilesystem = new(int64(1001)), nil
	pod.AutomountServiceAccountToken, pod.Tolerations, pod.Affinity = new(false), config.Tolerations, config.Affinity
	pod.PriorityClassName = *cmp.Or(config.PriorityClassName, new(""))
	if config.NodeSelector != nil {
		pod.NodeSelector = config.NodeSelector
	}
	if config.SecurityContextConfig == olm.Legacy {
		pod.SecurityContext, container.SecurityContext = nil, nil
	}
	if target := config.MemoryTarget; target != nil {
		container.Resources.Requests[corev1.ResourceMemory] = *target
		container.Env = []corev1.EnvVar{{Name: "GOMEMLIMIT", Value: fmt.Sprint(target.Value())}}
	}
	for _, secret := range cs.Spec.Secrets {
		pod.ImagePullSecrets = append(pod.ImagePullSecrets, corev1.LocalObjectReference{Name: secret})
	}
	return d
}
