package clustertest

import (
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// FinishJobs writes the status of each Job in the namespace as if it had run at once. One of the image
// [NeverStarts] fails, and one of [StillStarting] goes on until [Cluster.FinishJob].
func (c Cluster) FinishJobs() {
	c.watchJobs(func(job *batchv1.Job, _ bool) {
		image := job.Spec.Template.Spec.Containers[0].Image
		if job.Status.StartTime == nil && image != StillStarting {
			// The next resync tries again.
			_ = c.finish(job.DeepCopy(), image != NeverStarts)
		}
	})
}

// FinishJob makes one succeed.
func (c Cluster) FinishJob(name string) {
	c.Helper()
	job := &batchv1.Job{}
	c.Check(c.Client.Get(c.ctx(), client.ObjectKey{Namespace: c.Namespace, Name: name}, job))
	c.Check(c.finish(job, true))
}

func (c Cluster) finish(job *batchv1.Job, succeeds bool) error {
	now := metav1.Now()
	job.Status.StartTime = &now
	conditions := []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed}
	if succeeds {
		job.Status.CompletionTime = &now
		conditions = []batchv1.JobConditionType{batchv1.JobSuccessCriteriaMet, batchv1.JobComplete}
	}
	for _, conditionType := range conditions {
		condition := batchv1.JobCondition{Type: conditionType, Status: corev1.ConditionTrue, Message: "as reported"}
		job.Status.Conditions = append(job.Status.Conditions, condition)
	}
	return c.Client.Status().Update(c.ctx(), job)
}

// WatchJobs follows the namespace from now on. The function that it returns names each Job that was created, in order.
func (c Cluster) WatchJobs() func() []string {
	var mutex sync.Mutex
	var names []string
	c.watchJobs(func(job *batchv1.Job, isNew bool) {
		mutex.Lock()
		defer mutex.Unlock()
		if isNew {
			names = append(names, job.Name)
		}
	})
	return func() []string {
		mutex.Lock()
		defer mutex.Unlock()
		return slices.Clone(names)
	}
}

// watchJobs passes on each change to a Job, and every Job again each second.
func (c Cluster) watchJobs(handle func(job *batchv1.Job, isNew bool)) {
	typed, err := kubernetes.NewForConfig(c.Config)
	c.Check(err)

	factory := informers.NewSharedInformerFactoryWithOptions(typed, time.Second, informers.WithNamespace(c.Namespace))
	_, err = factory.Batch().V1().Jobs().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { handle(object.(*batchv1.Job), true) },
		UpdateFunc: func(_, object any) { handle(object.(*batchv1.Job), false) },
	})
	c.Check(err)

	factory.Start(c.Context().Done())
	c.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(c.Context().Done())
}
