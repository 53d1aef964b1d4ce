package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

var handedOut sync.Map

// FreeAddr returns a loopback address on which nothing listens, for a server
// that cannot take port 0 or a destination that is down. The port lies below
// those that the kernel gives to clients, so it stays free.
func FreeAddr() string {
	for {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(15000+rand.IntN(15000)))
		if _, taken := handedOut.LoadOrStore(addr, true); taken {
			continue
		}
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
}
