package host

import (
	"context"
	"log/slog"
	"sync"

	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/chandler-dev/chandler/catalog/sqlite"
	"github.com/chandler-dev/chandler/internal/format/store"
)

// healthServices has the empty name too, which stands for the whole server.
var healthServices = []string{"", "Registry", "api.Registry", "chandler.catalog.v1.CatalogService"}

// A healthServer says that the host is serving for as long as its catalog's file is whole. It looks at the file
// when it is probed, so an idle host does nothing.
type healthServer struct {
	*health.Server
	log *slog.Logger

	mutex sync.Mutex
	db    *store.DB
	// damage stays until the next catalog, since pages of the damaged file may have been cached.
	damage error
}

func newHealthServer(db *sqlite.DB, log *slog.Logger) *healthServer {
	s := &healthServer{Server: health.NewServer(), log: log, db: (*store.DB)(db)}
	s.setStatus(healthpb.HealthCheckResponse_SERVING)
	return s
}

// Check implements the service.
func (s *healthServer) Check(
	ctx context.Context, request *healthpb.HealthCheckRequest,
) (*healthpb.HealthCheckResponse, error) {
	s.isWhole()
	return s.Server.Check(ctx, request)
}

// isWhole looks at the catalog's file, and brings the status up to date.
func (s *healthServer) isWhole() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.damage != nil {
		return false
	}

	s.damage = s.db.Recheck()
	if s.damage == nil {
		return true
	}
	s.log.Error("not ready until the next reload; replace a served file by renaming another over it", "error", s.damage)
	s.setStatus(healthpb.HealthCheckResponse_NOT_SERVING)
	return false
}

// follow goes over to another catalog if swap succeeds. Probes wait meanwhile, since swap closes the old one.
func (s *healthServer) follow(db *sqlite.DB, swap func(*sqlite.DB) error) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if err := swap(db); err != nil {
		return err
	}
	s.db = (*store.DB)(db)
	s.damage = nil
	s.setStatus(healthpb.HealthCheckResponse_SERVING)
	return nil
}

func (s *healthServer) setStatus(status healthpb.HealthCheckResponse_ServingStatus) {
	for _, service := range healthServices {
		s.SetServingStatus(service, status)
	}
}
