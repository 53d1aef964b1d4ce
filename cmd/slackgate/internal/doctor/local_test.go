package doctor

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
)

func TestDataFolder(t *testing.T) {
	dir := t.TempDir()
	file := filepath.Join(dir, "file")
	if err := os.WriteFile(file, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if got := DataFolder(filepath.Join(dir, "new", "data"), 1); got[0].Verdict != OK || got[1].Verdict != OK {
		t.Errorf("a folder yet to be made: %+v", got)
	}
	if got := DataFolder(dir, 1<<62); got[1].Verdict != Failure {
		t.Errorf("a full disk: %+v", got)
	}
	for _, blocked := range []string{file, filepath.Join(file, "data")} {
		if got := DataFolder(blocked, 1); got[0].Verdict != Failure {
			t.Errorf("a file in the way: %+v", got)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("left behind %v", entries)
	}
}

func TestPort(t *testing.T) {
	for want, h := range map[Verdict]http.Handler{OK: gateway, Failure: http.NotFoundHandler()} {
		server := httptest.NewServer(h)
		if got := Port(t.Context(), server.Listener.Addr().String(), server.URL); got.Verdict != want {
			t.Errorf("got %+v, want %s", got, want)
		}
		server.Close()
	}
}
