package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// claims holds a UDP socket for each port that was handed out. That keeps the
// tests of other packages off the port, also while its server is down.
var claims sync.Map

// FreeAddr returns a loopback address on which nothing listens, for a server
// that cannot take port 0 or a destination that is down. The port lies below
// those that the kernel gives to clients, so it stays free.
func FreeAddr() string {
	for {
		addr := net.JoinHostPort("127.0.0.1", strconv.Itoa(15000+rand.IntN(15000)))
		claim, err := net.ListenPacket("udp", addr)
		if err != nil {
			continue
		}
		claims.Store(addr, claim)
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
}
