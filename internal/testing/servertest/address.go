package servertest

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
)

// These ports are below those that the kernel hands out, so none is taken by chance before its server starts.
const firstPort, portCount = 20000, 10000

var (
	// portOffset keeps the test processes that run side by side apart.
	portOffset = rand.IntN(portCount)
	portsGiven atomic.Int32
)

// FreeAddress returns an address on loopback for a server that starts later, or starts again.
func FreeAddress() string {
	var err error
	for range portCount {
		port := firstPort + (portOffset+int(portsGiven.Add(1)))%portCount
		address := net.JoinHostPort("127.0.0.1", strconv.Itoa(port))
		var listener net.Listener
		listener, err = net.Listen("tcp", address)
		if err == nil {
			listener.Close()
			return address
		}
	}
	panic(err)
}
