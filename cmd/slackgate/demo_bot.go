package main

import (
	"io"
	"net"
	"net/http"
	"slices"
	"sync"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/handler"
)

// demoBot is the app behind the demo's webhook. It can be made to fail.
type demoBot struct {
	url    string
	server *http.Server

	mu       sync.Mutex
	down     bool
	refused  int
	received []string
}

func startDemoBot() (*demoBot, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	b := &demoBot{url: localURL(listener.Addr().String())}
	b.server = handler.NewServer(b, zap.NewNop())
	go func() { _ = b.server.Serve(listener) }()
	return b, nil
}

func (b *demoBot) close() { _ = b.server.Close() }

func (b *demoBot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.down || err != nil {
		b.refused++
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	}
	b.received = append(b.received, string(body))
}

func (b *demoBot) setDown(down bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.down = down
}

func (b *demoBot) deliveries() (received []string, refused int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.received), b.refused
}
