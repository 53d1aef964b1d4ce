package admin

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestWhoMayAsk(t *testing.T) {
	f := newFixture(t)
	bearer := "Bearer " + f.token.Reveal()
	for _, c := range []struct {
		request string
		headers []string
		want    int
	}{
		{"GET /healthz", nil, 200},
		{"GET /readyz", nil, 200},
		{"GET /metrics", nil, 200},
		{"GET /", nil, 200},
		{"GET /inbox/app.js", nil, 200},
		{"GET /api/status", nil, 401},
		{"GET /api/events?token=" + f.token.Reveal(), nil, 401},
		{"GET /api/dead", []string{"Authorization", "Bearer "}, 401},
		{"POST /api/alerts/test", []string{"Authorization", bearer + "x"}, 401},
		{"GET /debug/pprof/heap", nil, 401},
		{"GET /debug/pprof/heap", []string{"Authorization", bearer}, 200},
		{"GET /api/status", []string{"Authorization", bearer, "Sec-Fetch-Site", "same-origin"}, 200},
		{"GET /api/status", []string{"Authorization", bearer, "Origin", f.base}, 200},
		{"GET /api/status", []string{"Authorization", bearer, "Sec-Fetch-Site", "cross-site"}, 403},
		{"GET /api/status", []string{"Authorization", bearer, "Sec-Fetch-Site", "same-site"}, 403},
		{"POST /api/alerts/test", []string{"Authorization", bearer, "Origin", "https://example.com"}, 403},
		{"POST /api/alerts/test", []string{"Authorization", bearer, "Origin", "null"}, 403},
		{"GET /api/alerts/test", []string{"Authorization", bearer}, 405},
		{"GET /api/events?limt=1", []string{"Authorization", bearer}, 400},
		{"GET /metrics", []string{"Host", "localhost:8080"}, 200},
		{"GET /metrics", []string{"Host", "[::1]:8080"}, 200},
		{"GET /metrics", []string{"Host", "localhost.example.com"}, 403},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		req := must(http.NewRequest(method, f.base+path, nil))
		for i := 0; i < len(c.headers); i += 2 {
			req.Header.Set(c.headers[i], c.headers[i+1])
		}
		req.Host = req.Header.Get("Host")
		resp := must(f.transport.RoundTrip(req))
		body := must(io.ReadAll(resp.Body))
		check(resp.Body.Close())
		if resp.StatusCode != c.want {
			t.Errorf("%s with %q: got %d %.100q, want %d", c.request, c.headers, resp.StatusCode, body, c.want)
		}
	}
}

func TestTheTokenIsPrivateAndLasts(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{tokenFile, addressFile} {
		if mode := must(os.Stat(filepath.Join(f.dir, name))).Mode().Perm(); mode != 0o600 {
			t.Errorf("%s has mode %v", name, mode)
		}
	}
	if must(ensureToken(f.dir)) != f.token {
		t.Error("a second start would change the token")
	}
	check(os.WriteFile(filepath.Join(f.dir, tokenFile), []byte("\ufeffedited\r\n"), 0o600))
	if got := must(ensureToken(f.dir)).Reveal(); got != "edited" {
		t.Errorf("an edited file gives %q", got)
	}
	check(os.WriteFile(filepath.Join(f.dir, tokenFile), nil, 0o600))
	if got := must(ensureToken(f.dir)).Reveal(); len(got) < 20 {
		t.Errorf("an empty file gives %q", got)
	}
}

func TestTheTokenGoesToNoOtherListener(t *testing.T) {
	f := newFixture(t)
	// This one has taken over an old port, and even passes questions on to a slackgate.
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(f.base)))
	proxy.Transport = f.transport
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("it was sent a token")
		}
		proxy.ServeHTTP(w, r)
	}))
	defer other.Close()

	path := filepath.Join(f.dir, addressFile)
	stale := strings.Replace(string(must(os.ReadFile(path))), f.server.Addr().String(), other.Listener.Addr().String(), 1)
	check(os.WriteFile(path, []byte(stale), 0o600))
	if _, err := Locate(t.Context(), f.dir, "from-the-environment"); !errors.Is(err, ErrNoServer) {
		t.Errorf("got %v, want ErrNoServer", err)
	}
}
