package catalogsource

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/grpc"

	catalogclient "github.com/chandler-dev/chandler/client"
	"github.com/chandler-dev/chandler/reconciler/api/v1alpha1"
)

// An endpoint is a catalog server, and how often to read it.
type endpoint struct {
	address string
	// image is set for a pod, whose address stays the same when another image takes its place.
	image    string
	interval time.Duration
}

// A followTarget is all that a follower is started again for. The last two are shown in PackageManifests.
type followTarget struct {
	endpoint
	credentials string
	displayName string
	publisher   string
}

func targetOf(cs *v1alpha1.CatalogSource, server endpoint, access credentials) followTarget {
	return followTarget{
		endpoint:    server,
		credentials: access.hash,
		displayName: cs.Spec.DisplayName,
		publisher:   cs.Spec.Publisher,
	}
}

// follow keeps a source's snapshot and PackageManifests current, unless that is being done already.
func (s *Sources) follow(src *source, cs *v1alpha1.CatalogSource, server endpoint, access credentials) error {
	target := targetOf(cs, server, access)
	if src.follower.isRunning(target) {
		return nil
	}
	options := slices.Concat(s.options.Dial, access.options)
	if server.image != "" {
		// A pod's address is an IP, which no NO_PROXY of names would keep from the proxy.
		options = append(options, catalogclient.WithDialOptions(grpc.WithNoProxy()))
	}
	client, err := catalogclient.Dial(server.address, options...)
	if err != nil {
		return err
	}
	s.startFollowing(src, cs, target, client)
	return nil
}

func (s *Sources) startFollowing(
	src *source, cs *v1alpha1.CatalogSource, target followTarget, client *catalogclient.Client,
) {
	ctx := src.follower.restart(s.lifetime, target)
	s.update(src.name, func() {
		src.dropContentLocked()
		src.observed.client = client
	})

	packages := s.newLister(cs, client)
	s.running.Go(func() { packages.run(ctx) })
	s.running.Go(func() {
		defer client.Close()
		s.keepReading(ctx, src, client, target.interval, packages)
	})
}

func (s *Sources) keepReading(
	ctx context.Context, src *source, client *catalogclient.Client, interval time.Duration, packages *lister,
) {
	for ctx.Err() == nil {
		// Watch retries by itself, so only a panic ends it early.
		err := contain(ctx, func() error {
			for update := range client.Watch(ctx, interval) {
				s.storeRead(ctx, src, update)
				if update.Err == nil {
					packages.offer(update.Snapshot)
				}
			}
			return nil
		})
		if err != nil {
			s.storeRead(ctx, src, catalogclient.Update{Err: err})
			sleep(ctx, lastRetry)
		}
	}
}

func (s *Sources) storeRead(ctx context.Context, src *source, update catalogclient.Update) {
	s.update(src.name, func() {
		if ctx.Err() != nil {
			return
		}
		// An earlier server's snapshot stays in use until this one has answered.
		src.observed.snapshot = cmp.Or(update.Snapshot, src.observed.snapshot)
		src.observed.readErr = update.Err
		if update.Err != nil {
			src.observed.failures++
		}
	})
}
