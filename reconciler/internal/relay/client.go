// Package relay reads a catalog where there is no connection to a server of it.
//
// A [Handler] answers one call of Chandler's catalog API, as bytes. [Dial] makes an ordinary client of one, and
// [Serve] makes one of any [Content]. So a catalog can lie in Secrets, or be reached through the API server,
// and still be read by the same code as any other.
package relay

import (
	"bytes"
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"

	"github.com/chandler-dev/chandler/client"
)

// A Handler takes a gRPC method's full name and its request. It returns the replies, each after its length.
type Handler func(ctx context.Context, method string, request []byte) (replies []byte, err error)

// Dial returns a client that connects to nothing. Its errors begin with the name.
func Dial(name string, handle Handler, options ...client.Option) (*client.Client, error) {
	unary := func(
		ctx context.Context, method string, request, reply any,
		_ *grpc.ClientConn, _ grpc.UnaryInvoker, _ ...grpc.CallOption,
	) error {
		c := &call{ctx: ctx, method: method, handle: handle}
		if err := c.SendMsg(request); err != nil {
			return err
		}
		return c.RecvMsg(reply)
	}
	stream := func(
		ctx context.Context, _ *grpc.StreamDesc, _ *grpc.ClientConn, method string,
		_ grpc.Streamer, _ ...grpc.CallOption,
	) (grpc.ClientStream, error) {
		return &call{ctx: ctx, method: method, handle: handle}, nil
	}
	intercept := client.WithDialOptions(grpc.WithUnaryInterceptor(unary), grpc.WithStreamInterceptor(stream))
	return client.Dial(name, append(options, intercept)...)
}

// A call is a [grpc.ClientStream] of one request, whose replies all come at once.
type call struct {
	ctx     context.Context
	method  string
	handle  Handler
	request []byte
	// replies is nil until the first is asked for.
	replies *bytes.Reader
}

func (c *call) SendMsg(message any) (err error) {
	c.request, err = proto.Marshal(message.(proto.Message))
	return err
}

func (c *call) RecvMsg(message any) error {
	if c.replies == nil {
		replies, err := c.handle(c.ctx, c.method, c.request)
		if err != nil {
			return err
		}
		c.replies = bytes.NewReader(replies)
	}
	if c.replies.Len() == 0 {
		return io.EOF
	}
	return protodelim.UnmarshalOptions{MaxSize: c.replies.Size()}.UnmarshalFrom(c.replies, message.(proto.Message))
}

func (c *call) Context() context.Context   { return c.ctx }
func (*call) CloseSend() error             { return nil }
func (*call) Header() (metadata.MD, error) { return nil, nil }
func (*call) Trailer() metadata.MD         { return nil }

// A replyWriter gathers what a [Handler] returns.
type replyWriter struct{ bytes.Buffer }

func (w *replyWriter) send(reply proto.Message) error {
	_, err := protodelim.MarshalTo(w, reply)
	return err
}
