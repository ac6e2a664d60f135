package catalogsource_test

import (
	"net"
	"path/filepath"
	"testing"

	"google.golang.org/grpc"

	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
	"github.com/chandler-dev/chandler/internal/testing/servertest"
	"github.com/chandler-dev/chandler/server"
)

// serveProtected returns the address of a catalog that asks for a client's certificate and a token.
func serveProtected(t *testing.T, own, client servertest.Identity, token string) string {
	dir := catalogtest.Files{
		"tls.crt": string(own.Certificate),
		"tls.key": string(own.Key),
		"ca.crt":  string(client.Certificate),
		"token":   token,
	}.Write(t, t.TempDir())
	credentials := must.Get(server.LoadCredentials(server.CredentialOptions{
		CertFile:     filepath.Join(dir, "tls.crt"),
		KeyFile:      filepath.Join(dir, "tls.key"),
		ClientCAFile: filepath.Join(dir, "ca.crt"),
		TokenFile:    filepath.Join(dir, "token"),
	}))

	catalogs := server.New(servertest.Compile(t, catalogtest.Parse("ledger/stable 1.0.0")))
	t.Cleanup(catalogs.Close)
	grpcServer := grpc.NewServer(credentials.ServerOptions()...)
	catalogs.Register(grpcServer)
	listener := must.Get(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = grpcServer.Serve(listener) }()
	t.Cleanup(grpcServer.Stop)
	return listener.Addr().String()
}

func TestConnectionSecret(t *testing.T) {
	f := newFixture(t)
	own := servertest.NewIdentity(t)
	client := servertest.NewIdentity(t)
	address := serveProtected(t, own, client, "sesame")
	setSecret := func(ca, key []byte, token string) {
		f.apply(`{apiVersion: v1, kind: Secret, metadata: {name: access},
  stringData: {ca.crt: %q, tls.crt: %q, tls.key: %q, token: %q}}`, ca, client.Certificate, key, token)
	}
	f.run()

	// Each change to the Secret is noticed unaided.
	f.add("private", "address: %q, connection: {secretName: access}", address)
	f.awaitReady("private", `^False Unreachable spec.connection: .*"access" not found`)
	setSecret(own.Certificate, own.Key, "sesame")
	f.awaitReady("private", "^False Unreachable .*needs a matching tls.crt and tls.key")
	setSecret(client.Certificate, client.Key, "sesame")
	f.awaitReady("private", "^False Unreachable .*unknown authority")
	setSecret(own.Certificate, client.Key, "wrong")
	f.awaitReady("private", "^False Unreachable .*token")
	setSecret(own.Certificate, client.Key, "sesame\r\n")
	f.awaitReady("private", "^True")
	f.await("^ledger$", f.packages)

	f.apply(`{apiVersion: v1, kind: Secret, type: kubernetes.io/service-account-token,
  metadata: {name: account, annotations: {kubernetes.io/service-account.name: admin}}, stringData: {token: secret}}`)
	f.add("greedy", "address: %q, connection: {secretName: account}", address)
	f.awaitReady("greedy", "^False Unreachable .*a token for the API server")

	f.add("pulled", "image: registry.example/catalog, connection: {secretName: access}")
	f.awaitReady("pulled", "^False Unsupported spec.connection is only for an address")
}
