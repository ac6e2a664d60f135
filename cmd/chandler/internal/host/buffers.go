package host

import (
	"google.golang.org/grpc/experimental"
	"google.golang.org/grpc/mem"

	"github.com/chandler-dev/chandler/internal/must"
)

// gRPC's own pool has no size between 32 KiB and 1 MiB, so it would clear a whole
// mebibyte for a typical bundle. Its codec's pool can be changed only at the start.
func init() {
	experimental.SetDefaultBufferPool(must.Get(mem.NewBinaryTieredBufferPool(8, 12, 14, 15, 16, 17, 18, 19, 20)))
}
