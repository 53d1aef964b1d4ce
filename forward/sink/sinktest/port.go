package sinktest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

// Port is a loopback listener that a test can switch off and on under a running server.
type Port struct {
	t        testing.TB
	address  net.Addr
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
	loops    sync.WaitGroup

	mu       sync.Mutex
	listener net.Listener
	conns    []net.Conn
}

// NewPort listens until the test ends.
func NewPort(t testing.TB) *Port {
	t.Helper()
	address, err := net.ResolveTCPAddr("tcp", harness.FreeAddr())
	harness.Check(t, err)
	p := &Port{t: t, address: address, accepted: make(chan net.Conn), closed: make(chan struct{})}
	p.close = sync.OnceFunc(func() {
		close(p.closed)
		p.Down()
	})
	t.Cleanup(p.close)
	p.Up()
	return p
}

// Up passes connections to the server.
func (p *Port) Up() { p.listen(true) }

// Stall takes connections and never answers them.
func (p *Port) Stall() { p.listen(false) }

func (p *Port) listen(serve bool) {
	p.Down()
	listener, err := net.Listen("tcp", p.address.String())
	harness.Check(p.t, err)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listener = listener
	p.loops.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.conns = append(p.conns, conn)
			if serve {
				select {
				case p.accepted <- conn:
				case <-p.closed:
				}
			}
		}
	})
}

// Down drops the connections and refuses new ones.
func (p *Port) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
	}
	p.loops.Wait()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
	p.listener, p.conns = nil, nil
}

// Accept implements net.Listener.
func (p *Port) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

// Addr implements net.Listener.
func (p *Port) Addr() net.Addr { return p.address }

// Close implements net.Listener.
func (p *Port) Close() error {
	p.close()
	return nil
}

// Serve answers HTTP on the port until the test ends, and returns its URL.
func (p *Port) Serve(handler http.Handler) string {
	server := &httptest.Server{Listener: p, Config: &http.Server{Handler: handler}}
	server.Start()
	p.t.Cleanup(server.Close)
	return server.URL
}
