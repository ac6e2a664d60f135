package main

import (
	"errors"
	"strings"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/must"
	"github.com/chandler-dev/chandler/reconciler"
)

func TestAPortKeepsTheHost(t *testing.T) {
	for address, want := range map[string]string{
		"127.0.0.1": "127.0.0.1:7", "127.0.0.1:1": "127.0.0.1:7", "localhost": "localhost:7",
		"::1": "[::1]:7", "[::1]": "[::1]:7", "[::1]:1": "[::1]:7", ":1": ":7",
	} {
		if got := withPort(address, 7); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestErrorsHaveNoLogin(t *testing.T) {
	for text, want := range map[string]string{
		`https://me:p@ss@a.example/x: Get "http://token@a.example"`: `https://a.example/x: Get "http://a.example"`,

		"docker://ledger@sha256:0":   "docker://ledger@sha256:0",
		"oci://a.example/b@sha256:0": "oci://a.example/b@sha256:0",
	} {
		if got := errorText(errors.New(text)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAnAnswerFromALaterCatalogNamesThoseThatFailed(t *testing.T) {
	var catalogs []reconciler.Catalog
	for _, name := range []string{"lacking", "down", "last"} {
		catalogs = append(catalogs, reconciler.Catalog{Name: resolver.Name{Namespace: "olm", Name: name}})
	}
	replies := map[string]error{
		"lacking": status.Error(codes.NotFound, "no such package"),
		"down":    status.Error(codes.Unavailable, "no reply"),
	}
	ask := func(c reconciler.Catalog) error { return replies[c.Name.Name] }

	var warnings strings.Builder
	must.Do(new(browseFlags).askInOrder(&warnings, catalogs, ask))
	if want := "warning: olm/down: no reply; this answer is from olm/last\n"; warnings.String() != want {
		t.Errorf("got %q, want %q", warnings.String(), want)
	}
}
