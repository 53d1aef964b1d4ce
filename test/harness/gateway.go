package harness

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
)

// Env holds environment variables. An empty value leaves the variable unset.
type Env map[string]string

// Options describe a gateway. The zero value serves Slack into events.jsonl.
type Options struct {
	// Env is laid over the defaults: Secret, both ports 0, a new data folder
	// and a low free-space floor. Of the test's own variables only PATH is passed on.
	Env Env
	// Config is the text of slackgate.yaml, if there is to be one.
	Config string
	// Files are written into the gateway's folder, by relative path.
	Files map[string]string
}

// Gateway is a folder with a config and data, and the server that runs in it.
// Requests may be sent from any goroutine, also across a restart.
type Gateway struct {
	// Dir is the working folder of the server and of commands.
	Dir string
	// Env is read at each start and command, so a test may change it in between.
	Env Env

	t       testing.TB
	servers []*Process
	ready   atomic.Pointer[readyLine]
}

type readyLine struct {
	Msg       string `json:"msg"`
	Addr      string `json:"addr"`
	AdminAddr string `json:"admin_addr"`
}

// New prepares a gateway without starting it.
func New(t testing.TB, options Options) *Gateway {
	t.Helper()
	g := &Gateway{Dir: t.TempDir(), t: t}
	g.Env = Env{
		"PATH":                 os.Getenv("PATH"),
		"HOME":                 g.Dir,
		"GORACE":               "atexit_sleep_ms=0",
		"SLACK_SIGNING_SECRET": Secret,
		"SLACKGATE_ADDR":       "127.0.0.1:0",
		"SLACKGATE_ADMIN_ADDR": "127.0.0.1:0",
		"SLACKGATE_DATA_DIR":   g.Path("data"),
		"SLACKGATE_MIN_FREE":   "16MiB",
	}
	maps.Copy(g.Env, options.Env)
	if options.Config != "" {
		g.SetConfig(options.Config)
	}
	for name, text := range options.Files {
		g.WriteFile(name, text)
	}
	return g
}

// Start starts a new gateway and waits until it is ready.
func Start(t testing.TB, options Options) *Gateway {
	t.Helper()
	g := New(t, options)
	g.Start()
	return g
}

// Start runs `slackgate serve` with the given flags and waits until it is ready.
func (g *Gateway) Start(flags ...string) {
	g.t.Helper()
	server := Spawn(g.t, g.Command(append([]string{"serve"}, flags...)...))
	g.servers = append(g.servers, server)
	Eventually(g.t, "the server to be ready", func() bool {
		exited := server.Exited()
		for line := range strings.Lines(server.Stderr()) {
			var entry readyLine
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "ready" {
				g.ready.Store(&entry)
				return true
			}
		}
		if exited {
			g.t.Fatal("the server ended before it was ready")
		}
		return false
	})
}

// Stop sends SIGTERM and expects a clean exit.
func (g *Gateway) Stop() {
	g.t.Helper()
	g.Server().Signal(syscall.SIGTERM)
	if code := g.Server().Wait(g.t).Code; code != 0 {
		g.t.Fatalf("the server exited with %d after SIGTERM", code)
	}
}

// Kill ends the server as kill -9 does.
func (g *Gateway) Kill() { g.Server().Kill() }

// Restart stops the server cleanly and starts it on the same data, on new ports.
func (g *Gateway) Restart() {
	g.t.Helper()
	g.Stop()
	g.Start()
}

// Server returns the server that was started last.
func (g *Gateway) Server() *Process { return g.servers[len(g.servers)-1] }

// Logs returns what the server has logged, over all its starts.
func (g *Gateway) Logs() string {
	var logs strings.Builder
	for _, server := range g.servers {
		logs.WriteString(server.Stderr())
	}
	return logs.String()
}

// Addr returns the public host and port.
func (g *Gateway) Addr() string { return g.ready.Load().Addr }

// URL returns the public URL of a path.
func (g *Gateway) URL(path string) string { return "http://" + g.Addr() + path }

// AdminURL returns the private URL of a path.
func (g *Gateway) AdminURL(path string) string { return "http://" + g.ready.Load().AdminAddr + path }

// Command returns a slackgate command with the gateway's folder and variables.
// While the server runs, the address variables name the ports that it got.
func (g *Gateway) Command(args ...string) *exec.Cmd {
	g.t.Helper()
	env := maps.Clone(g.Env)
	if ready := g.ready.Load(); ready != nil && !g.Server().Exited() {
		env["SLACKGATE_ADDR"], env["SLACKGATE_ADMIN_ADDR"] = ready.Addr, ready.AdminAddr
	}
	cmd := exec.Command(Binary(g.t), args...)
	cmd.Dir = g.Dir
	for name, value := range env {
		if value != "" {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	return cmd
}

// Run runs a slackgate command to its end.
func (g *Gateway) Run(args ...string) Result {
	g.t.Helper()
	return Run(g.t, g.Command(args...))
}

// MustRun runs a slackgate command that must succeed, and returns its standard output.
func (g *Gateway) MustRun(args ...string) string {
	g.t.Helper()
	return MustRun(g.t, g.Command(args...))
}

// Path returns the absolute path of a file in the gateway's folder. The data folder is "data".
func (g *Gateway) Path(name string) string { return filepath.Join(g.Dir, name) }

// SetConfig writes slackgate.yaml and points SLACKGATE_CONFIG at it.
func (g *Gateway) SetConfig(text string) {
	g.t.Helper()
	g.WriteFile("slackgate.yaml", text)
	g.Env["SLACKGATE_CONFIG"] = g.Path("slackgate.yaml")
}

// WriteFile puts a whole file into the gateway's folder at once, by a rename.
func (g *Gateway) WriteFile(name, text string) {
	g.t.Helper()
	path, draft := g.Path(name), g.Path(".draft")
	Check(g.t, os.MkdirAll(filepath.Dir(path), 0o700))
	Check(g.t, os.WriteFile(draft, []byte(text), 0o600))
	Check(g.t, os.Rename(draft, path))
}

// Lines returns the complete lines of a file such as "data/events.jsonl"; none if it is missing.
func (g *Gateway) Lines(name string) []string {
	g.t.Helper()
	text, err := os.ReadFile(g.Path(name))
	if !errors.Is(err, fs.ErrNotExist) {
		Check(g.t, err)
	}
	lines := strings.Split(string(text), "\n")
	return lines[:len(lines)-1]
}

// AwaitLines waits until a file has at least n lines, and returns them all.
func (g *Gateway) AwaitLines(name string, n int) []string {
	g.t.Helper()
	return awaitCount(g.t, n, "lines in "+name, func() []string { return g.Lines(name) })
}
