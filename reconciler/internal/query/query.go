// Package query lets a command ask the controller a question, with nothing but the API server between them.
//
// A laptop cannot reach a catalog's pod or a private registry, and a tenant may not read the revisions. The
// controller can do both. So the command creates a Query, the controller writes the answer to its status, and
// the command deletes it. Who may create one in a namespace may learn what that namespace's installs could.
package query

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler/internal/kube"
)

// Kind is that of a Query. Only Chandler's commands make them, so it has no public Go type.
var Kind = schema.GroupVersionKind{Group: "chandler.dev", Version: "v1alpha1", Kind: "Query"}

// A Question is the spec of a Query.
type Question struct {
	// Method says what is asked, and Catalog of which catalog, if it is for one.
	Method  string `json:"method"`
	Catalog string `json:"catalog,omitempty"`
	Request []byte `json:"request,omitempty"`
}

// An answer is its status.
type answer struct {
	// Reply is compressed.
	Reply []byte `json:"reply,omitempty"`
	// Error and Code are set for a failure. The code is gRPC's.
	Error string `json:"error,omitempty"`
	Code  int64  `json:"code,omitempty"`
}

type query struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              Question `json:"spec"`
	Status            *answer  `json:"status,omitempty"`
}

const (
	// maxReply fits in one object, after base64.
	maxReply        = 1000 << 10
	maxDecodedReply = 1 << 28

	firstPoll = 10 * time.Millisecond
	lastPoll  = 250 * time.Millisecond
)

var (
	encoder = sync.OnceValue(func() *zstd.Encoder {
		return must.Get(zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)))
	})
	decoder = sync.OnceValue(func() *zstd.Decoder {
		return must.Get(zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxDecodedReply)))
	})
)

// ErrUnanswered means that the controller has not answered in time.
var ErrUnanswered = errors.New("the controller has not answered; check that it runs")

// Ask waits for the controller's reply. A failure of the controller's has a gRPC status.
func Ask(ctx context.Context, c client.Client, namespace string, q Question, patience time.Duration) ([]byte, error) {
	asked := &query{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "query-"}, Spec: q}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(asked)
	if err != nil {
		return nil, err
	}
	o := &unstructured.Unstructured{Object: content}
	o.SetGroupVersionKind(Kind)
	if err := c.Create(ctx, o); err != nil {
		return nil, fmt.Errorf("cannot ask the controller: %w", err)
	}
	// If this fails, the controller removes it later.
	defer func() { _ = kube.Delete(context.WithoutCancel(ctx), c, kube.RefOf(o)) }()

	got, err := awaitAnswer(ctx, c, kube.RefOf(o), time.Now().Add(patience))
	if err != nil {
		return nil, err
	}
	if got.Error != "" {
		return nil, failure{status.New(codes.Code(got.Code), got.Error)}
	}
	return decoder().DecodeAll(got.Reply, nil)
}

func awaitAnswer(ctx context.Context, c client.Reader, ref kube.Ref, deadline time.Time) (*answer, error) {
	for delay := firstPoll; time.Now().Before(deadline); delay = min(2*delay, lastPoll) {
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		o := ref.Object()
		if err := c.Get(ctx, ref.Key(), o); err != nil {
			return nil, fmt.Errorf("cannot read the controller's answer: %w", err)
		}
		if got := kube.As[query](o).Status; got != nil {
			return got, nil
		}
	}
	return nil, ErrUnanswered
}

// A failure is the controller's. It reads as its message alone.
type failure struct{ status *status.Status }

func (f failure) Error() string              { return f.status.Message() }
func (f failure) GRPCStatus() *status.Status { return f.status }
