package client_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"google.golang.org/grpc"

	"github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/server"
)

// serveExamples serves the example bundles until the process ends.
func serveExamples() (address string) {
	db, _, err := indexbuilder.Open(context.Background(), []string{"../examples/bundles"}, nil, indexbuilder.Options{})
	if err != nil {
		log.Fatal(err)
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	grpcServer := grpc.NewServer()
	server.New(db).Register(grpcServer)
	go func() { log.Print(grpcServer.Serve(listener)) }()
	return listener.Addr().String()
}

func ExampleClient_Snapshot() {
	ctx := context.Background()
	c, err := client.Dial(serveExamples())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	snapshot, err := c.Snapshot(ctx)
	if err != nil {
		log.Panic(err)
	}
	head := snapshot.Catalog.Package("crun").Head()
	manifests, err := c.Manifests(ctx, snapshot, head)
	fmt.Println(head.Name, manifests[0].Kind, err)
	// Output: crun.v1.0.0 RuntimeClass <nil>
}

func ExampleClient_Watch() {
	c, err := client.Dial(serveExamples())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for update := range c.Watch(context.Background(), time.Minute) {
		if update.Err == nil {
			fmt.Println(update.Changed)
			break
		}
	}
	// Output: [bin-packing-scheduler crun greeter gvisor kata phrasebook task-runner]
}

func ExampleClient_Search() {
	c, err := client.Dial(serveExamples())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	for summary, err := range c.Search(context.Background(), "webhook") {
		fmt.Println(summary.GetName(), err)
	}
	// Output: greeter <nil>
}
