//go:build real

// Package soak runs the real binary with every source and sink under random
// faults, and then checks the promise. See docs/testing.md.
package soak

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/slackgate/slackgate/test/audit"
	"github.com/slackgate/slackgate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func TestSoak(t *testing.T) {
	length, err := time.ParseDuration(cmp.Or(os.Getenv("SLACKGATE_SOAK_TIME"), "20s"))
	harness.Check(t, err)
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("SLACKGATE_SOAK_SEED"), "1"), 10, 64)
	harness.Check(t, err)
	t.Logf("SLACKGATE_SOAK_SEED=%d SLACKGATE_SOAK_TIME=%s", seed, length)

	w := newWorld(t, seed, length)
	w.startTraffic()
	// Whole rounds, so that even the shortest run meets every fault.
	for began := time.Now(); time.Since(began) < length; {
		for _, i := range w.random.Perm(len(faults)) {
			t.Logf("%5.0fs %s", time.Since(began).Seconds(), faults[i].name)
			faults[i].inflict(w)
			w.dropCSV()
			w.traffic.AwaitMore(1 + w.random.IntN(200))
		}
	}
	w.hook.Script(healthyWebhook)
	w.checkPromise(w.traffic.Stop())
}

func (w *world) checkPromise(acked []audit.Mark) {
	t := w.t
	rare := w.acksIn(rareKey)
	w.awaitDrained()
	dead := w.deadLetters()
	for _, sink := range []struct {
		name    string
		owed    []audit.Mark
		arrived func() []string
	}{
		{"bus", acked, w.topic.Values},
		{"archive", acked, w.archivedLines},
		{"hook", acked, w.hook.Bodies},
		{"chat", rare, w.chatTexts},
		{"mail", rare, w.mailTexts},
	} {
		report := harness.Audit(t, sink.name, sink.owed, sink.arrived, dead[sink.name]...)
		t.Logf("%-7s %7d acked, %4d dead letters, %5d repeats", sink.name, len(sink.owed), len(dead[sink.name]), report.Repeats)

		arrived := audit.Marks(sink.arrived())
		victim := arrived[rand.IntN(len(arrived))]
		planted := slices.DeleteFunc(arrived, func(m audit.Mark) bool { return m == victim })
		if audit.Check(sink.owed, planted, dead[sink.name]).Err() == nil {
			t.Errorf("%s: the check passes although %v was taken away", sink.name, victim)
		}
	}

	// A gateway that gave up on everything would pass so far.
	for owner, marks := range dead {
		for _, mark := range marks {
			if owner != "hook" || !poisoned(mark) {
				t.Errorf("%v is a dead letter of %q, which never refused it for good", mark, owner)
			}
		}
	}
	if _, crash, found := strings.Cut(w.gateway.Logs(), "runtime error"); found {
		t.Errorf("the server crashed:\n%.3000s", crash)
	}
}

// awaitDrained waits until the sources have been read and the sinks are owed nothing.
func (w *world) awaitDrained() {
	total := float64(len(w.traffic.Acked()))
	harness.Eventually(w.t, "the backlog to drain", func() bool {
		return w.gateway.Metric("slackgate_source_events_total") >= total &&
			w.gateway.Metric("slackgate_sink_backlog_events", `sink="hook"`) == 0
	})
}
