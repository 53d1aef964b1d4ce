package harness

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slackgate/slackgate/test/audit"
)

// Traffic sends marked events in the background and remembers which were acked.
// Like Slack, it sends an event again until it is.
type Traffic struct {
	t        testing.TB
	streams  sync.WaitGroup
	running  atomic.Int64
	stopping atomic.Bool
	retries  atomic.Int64
	mu       sync.Mutex
	acked    []audit.Mark
}

// NewTraffic returns traffic with no streams yet.
func NewTraffic(t testing.TB) *Traffic {
	traffic := &Traffic{t: t}
	t.Cleanup(traffic.streams.Wait)
	return traffic
}

// Slack adds a stream of messages for each of so many channels.
//
// A gateway that restarts meanwhile needs SLACKGATE_ADDR from FreeAddr: its old
// port 0 could go to another test's server, which would ack in its place.
func (tr *Traffic) Slack(g *Gateway, channels int, pause time.Duration) {
	for c := range channels {
		tr.Stream(fmt.Sprint("C", c), pause, g.Offer)
	}
}

// Offer makes one attempt to send a marked message to the channel that is its key.
func (g *Gateway) Offer(mark audit.Mark) (acked bool) {
	response, err := Try(g.Request(Message(mark.String(), mark.Key, mark.String()+strings.Repeat(" and so on", 30))))
	return err == nil && response.Status == http.StatusOK
}

// Stream sends the events of one key, each after the one before was acked and a pause.
func (tr *Traffic) Stream(key string, pause time.Duration, send func(audit.Mark) (acked bool)) {
	ctx := tr.t.Context()
	tr.running.Add(1)
	tr.streams.Go(func() {
		defer tr.running.Add(-1)
		for mark := (audit.Mark{Key: key}); !tr.stopping.Load() && ctx.Err() == nil; mark.N++ {
			for !send(mark) {
				if ctx.Err() != nil {
					return
				}
				tr.retries.Add(1)
				time.Sleep(20 * time.Millisecond)
			}
			tr.Add(mark)
			time.Sleep(pause)
		}
	})
}

// Add notes events that were handed over in another way.
func (tr *Traffic) Add(marks ...audit.Mark) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	tr.acked = append(tr.acked, marks...)
}

// Acked returns the events acked so far, in order.
func (tr *Traffic) Acked() []audit.Mark {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	return slices.Clone(tr.acked)
}

// Retries returns how many attempts got no ack.
func (tr *Traffic) Retries() int { return int(tr.retries.Load()) }

// AwaitMore waits until n further events have been acked.
func (tr *Traffic) AwaitMore(n int) {
	tr.t.Helper()
	awaitCount(tr.t, len(tr.Acked())+n, "acks", tr.Acked)
}

// Stop lets each stream finish its event, and returns all that were acked.
func (tr *Traffic) Stop() []audit.Mark {
	tr.t.Helper()
	tr.stopping.Store(true)
	Eventually(tr.t, "the last events to be acked", func() bool { return tr.running.Load() == 0 })
	return tr.Acked()
}

// Audit waits until a sink has all the acked events, and fails the test if it
// never does or their order is wrong. Arrived returns the texts that it got.
func Audit(t testing.TB, sink string, acked []audit.Mark, arrived func() []string, dead ...audit.Mark) audit.Report {
	t.Helper()
	var report audit.Report
	poll(func() bool {
		report = audit.Check(acked, audit.Marks(arrived()), dead)
		return len(report.Lost) == 0
	})
	if err := report.Err(); err != nil {
		t.Errorf("%s, of %d acked events:\n%v", sink, len(acked), err)
	}
	return report
}
