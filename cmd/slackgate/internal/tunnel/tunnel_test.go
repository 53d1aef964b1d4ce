package tunnel

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
	"golang.ngrok.com/ngrok/v2"
)

// silentService accepts connections on loopback and says nothing.
func silentService(t *testing.T) net.Listener {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	return listener
}

func TestOpenFailsWithTheCure(t *testing.T) {
	gone := silentService(t)
	_ = gone.Close()
	for want, opts := range map[string]Options{
		"needs NGROK_AUTHTOKEN; get a free one at " + tokenPage: {},
		"--ngrok-url takes a domain":                            {Token: "hush", URL: "tcp://example.com"},
		"connection refused":                                    {Token: "hush"},
	} {
		opts.ConnectAddr, opts.Log = gone.Addr().String(), zap.NewNop()
		if _, err := Open(t.Context(), opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
}

func TestOpenGivesUpOnASilentService(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	_, err := Open(ctx, Options{Token: "hush", ConnectAddr: silentService(t).Addr().String(), Log: zap.NewNop()})
	if err == nil || !strings.Contains(err.Error(), "deadline") || !strings.Contains(err.Error(), tokenPage) {
		t.Errorf("got %v", err)
	}
}

func TestEndpointURL(t *testing.T) {
	for _, typed := range []string{"a.ngrok.app", "https://a.ngrok.app/", "https://a.ngrok.app/slack/events"} {
		if got, err := endpointURL(typed); got != "https://a.ngrok.app" {
			t.Errorf("%s: got %s, %v", typed, got, err)
		}
	}
}

func TestOutageIsLoggedOnceAndWithoutTheToken(t *testing.T) {
	core, logs := observer.New(zap.InfoLevel)
	s := &session{opts: Options{Token: "hush", Log: zap.New(core)}}
	s.state.Store(up)
	for range 3 {
		s.follow(&ngrok.EventAgentDisconnected{Error: errors.New("authentication failed:\nYour authtoken: hush")})
	}
	s.follow(&ngrok.EventAgentConnectSucceeded{})
	lines := logs.All()
	if len(lines) != 2 || lines[0].ContextMap()["cause"] != "authentication failed: Your authtoken: [secret]" {
		t.Errorf("logged %v", lines)
	}
}
