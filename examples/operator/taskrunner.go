package main

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type taskRunner struct{ cluster client.Client }

func runTaskRunner(ctx context.Context, manager ctrl.Manager) error {
	if err := ctrl.NewControllerManagedBy(manager).For(ofKind("Task")).Complete(taskRunner{manager.GetClient()}); err != nil {
		return err
	}
	return manager.Start(ctx)
}

func (r taskRunner) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var wanted task
	if _, err := wanted.read(ctx, r.cluster, "Task", request.NamespacedName); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	owner := metav1.OwnerReference{APIVersion: wanted.APIVersion, Kind: wanted.Kind, Name: wanted.Name, UID: wanted.UID}
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: wanted.Namespace, Name: "task-" + wanted.Name, OwnerReferences: []metav1.OwnerReference{owner}},
		Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RuntimeClassName: new("crun"),
			SchedulerName:    "bin-packing",
			RestartPolicy:    corev1.RestartPolicyNever,
			Containers:       []corev1.Container{{Name: "task", Image: wanted.Spec.Image, Command: wanted.Spec.Command}},
		}}},
	}
	// A Task runs once, so its Job is never updated.
	return ctrl.Result{}, client.IgnoreAlreadyExists(r.cluster.Create(ctx, job))
}
