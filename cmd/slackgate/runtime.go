package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/slackgate/slackgate/internal/wait"
)

// allowTwoThreads lets Go code run on a single core while another goroutine is
// in an fsync. Otherwise it waits until the runtime notices the blocked call.
func allowTwoThreads() {
	if runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
	}
}

// garbageAllowance is how much garbage may pile up between collections.
const garbageAllowance = 30 << 20

// paceCollector keeps the garbage near its allowance, unless GOGC is set. Go's
// default allows as much as is live, and that suits neither build: without cgo
// Pebble's cache is on the heap and would count twice, and with cgo the heap is
// so small that the collector would hardly rest.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	for wait.For(ctx, 500*time.Millisecond) == nil {
		metrics.Read(live)
		percent := 100 * garbageAllowance / (live[0].Value.Uint64() + live[1].Value.Uint64() + 1)
		debug.SetGCPercent(min(max(int(percent), 25), 300))
	}
}
