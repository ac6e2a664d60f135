package service

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/chandler-dev/chandler/client/resolver"
	"github.com/chandler-dev/chandler/internal/testing/catalogtest"
)

func TestADryRunEndsAtItsLimitOrWithItsClient(t *testing.T) {
	index := resolver.NewIndex(catalogtest.Parse("app/stable 1.0.0"))
	request := resolver.Request{
		Catalogs: []resolver.Catalog{{Name: catalogName, Index: index}},
		Subscriptions: []resolver.Subscription{
			{Name: resolver.Name{Namespace: "shop", Name: "app"}, Catalog: catalogName, Package: "app"},
		},
	}

	_, err := resolveWithin(t.Context(), request, 0)
	if status.Code(err) != codes.ResourceExhausted || !strings.Contains(err.Error(), "passed its limit of 0s") {
		t.Errorf("past the limit: got %v", err)
	}

	left, leave := context.WithCancel(t.Context())
	leave()
	if _, err := resolveWithin(left, request, time.Hour); !errors.Is(err, context.Canceled) {
		t.Errorf("with no client: got %v", err)
	}
}
