package query

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

const (
	// workers are apart from those of installs, so no number of questions holds an install up.
	workers = 4
	// Patience is how long the controller works on one question.
	Patience = time.Minute
	// lifetime is how long a Query stays if its command has not deleted it.
	lifetime = 5 * time.Minute
)

// An Answerer replies to the questions of the whole cluster.
type Answerer struct {
	Cluster client.Client
	Cache   cache.Cache
	// Answer is given the namespace that a question was asked in.
	Answer func(ctx context.Context, namespace string, q Question) ([]byte, error)
}

// Run answers until ctx is done. It returns at once if the cluster lacks the CRD.
func (a Answerer) Run(ctx context.Context) error {
	queue := kube.NewQueue[client.ObjectKey]("query")
	err := kube.OnChange(ctx, a.Cache, kube.Metadata(Kind), func(before, after *metav1.PartialObjectMetadata) {
		if before == nil {
			queue.Add(client.ObjectKeyFromObject(after))
		}
	})
	if kube.IsAbsent(err) {
		return nil
	}
	if err != nil {
		return err
	}
	return queue.Run(ctx, workers, a)
}

// Reconcile answers one Query, or removes one that has been left behind.
func (a Answerer) Reconcile(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	ref := kube.NewRef(Kind, key.Namespace, key.Name)
	o, err := kube.Get(ctx, a.Cluster, ref)
	if err != nil || o == nil {
		return reconcile.Result{}, err
	}
	q := kube.As[query](o)
	remaining := lifetime - time.Since(q.CreationTimestamp.Time)
	if remaining <= 0 {
		return reconcile.Result{}, kube.Delete(ctx, a.Cluster, ref)
	}
	if q.Status != nil {
		return reconcile.Result{RequeueAfter: remaining}, nil
	}

	patch, err := json.Marshal(struct {
		Status answer `json:"status"`
	}{a.answer(ctx, q)})
	if err != nil {
		return reconcile.Result{}, err
	}
	err = a.Cluster.Status().Patch(ctx, o, client.RawPatch(types.MergePatchType, patch))
	if client.IgnoreNotFound(err) != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: remaining}, nil
}

func (a Answerer) answer(ctx context.Context, q *query) answer {
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	reply, err := a.Answer(ctx, q.Namespace, q.Spec)
	if err != nil {
		failed := status.Convert(err)
		return answer{Error: failed.Message(), Code: int64(failed.Code())}
	}

	compressed := encoder().EncodeAll(reply, nil)
	if len(compressed) > maxReply {
		const format = "the answer takes %d KiB, and at most %d pass through the API server"
		message := fmt.Sprintf(format, len(compressed)>>10, maxReply>>10)
		return answer{Error: message, Code: int64(codes.ResourceExhausted)}
	}
	return answer{Reply: compressed}
}
