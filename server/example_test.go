package server_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/chandler-dev/chandler/indexbuilder"
	"github.com/chandler-dev/chandler/server"
)

func ExampleServer_Handler() {
	db, _, err := indexbuilder.Open(context.Background(), []string{"../examples/bundles"}, nil, indexbuilder.Options{})
	if err != nil {
		log.Fatal(err)
	}
	catalogs := server.New(db)
	defer catalogs.Close()
	mux := http.NewServeMux()
	mux.Handle("/catalog/", http.StripPrefix("/catalog", catalogs.Handler()))

	reply := httptest.NewRecorder()
	mux.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/catalog/v1/packages/greeter/icon", nil))
	fmt.Println(reply.Code, reply.Header().Get("Content-Type"))
	// Output: 200 image/svg+xml
}
