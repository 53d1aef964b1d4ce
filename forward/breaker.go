package forward

import (
	"errors"
	"time"

	"github.com/sony/gobreaker/v2"
	"go.uber.org/zap"
)

const (
	// tripAfter is how many failures in a row open the breaker. A lane's repeated
	// failures count once, unless its messages never reached the destination.
	tripAfter = 3
	// probeEvery is how long the breaker stays open before it lets an attempt by.
	probeEvery = 3 * time.Second
)

var (
	errSinkFailed = errors.New("the sink failed")
	// errNoVerdict is for an attempt that is neither for nor against the sink.
	errNoVerdict = errors.New("no verdict")
)

// health is what a worker knows about its sink as a whole.
type health struct {
	breaker *gobreaker.TwoStepCircuitBreaker[struct{}]
	// tripped is set from the breaker's opening until it has closed again.
	tripped bool
	// failing means that a new failure has been followed by no success;
	// failingEvents, that it was not just an alert's.
	failing, failingEvents bool
	// unreachable means that the latest attempt did not get through at all.
	unreachable bool
	lastError   string
	lastErrorAt time.Time
}

func (w *worker) newBreaker() *gobreaker.TwoStepCircuitBreaker[struct{}] {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name:        w.name,
		Timeout:     probeEvery,
		ReadyToTrip: func(c gobreaker.Counts) bool { return c.ConsecutiveFailures >= tripAfter },
		IsExcluded:  func(err error) bool { return errors.Is(err, errNoVerdict) },
	})
}

func (h *health) breakerClosed() bool { return !h.tripped }

func (w *worker) noteError(cause string) { w.lastError, w.lastErrorAt = cause, w.now }

// judge tells the breaker of an attempt, and acts on what it makes of that.
func (w *worker) judge(a *attempt, v verdict) {
	switch {
	case v.delivered > 0:
		a.report(nil)
	case v.news > 0 || v.failed > 0 && w.tripped:
		a.report(errSinkFailed)
		// A batch may have brought news from several lanes.
		for range min(v.news, tripAfter) - 1 {
			if report, err := w.breaker.Allow(); err == nil {
				report(errSinkFailed)
			}
		}
	default:
		a.report(errNoVerdict)
	}

	w.unreachable = v.unreachable
	switch {
	case v.delivered+v.rejected > 0:
		w.failing, w.failingEvents = false, false
	case v.news > 0:
		if !w.failing && !w.tripped {
			w.failLog.Do(func() { w.log.Warn("a delivery failed and will be tried again", zap.String("cause", w.lastError)) })
		}
		w.failing, w.failingEvents = true, w.failingEvents || v.ofEvents
	}

	switch closed := w.breaker.State() == gobreaker.StateClosed; {
	case !closed && !w.tripped:
		w.tripped = true
		w.log.Warn("breaker open: the sink is down, and its events wait on disk", zap.String("cause", w.lastError))
	case closed && w.tripped:
		w.tripped = false
		w.resume()
		w.log.Info("breaker closed: the sink is back", zap.Uint64("backlog", w.backlog()))
	}
}

// resume lets the lanes that failed during an outage or a pause go at once.
func (w *worker) resume() {
	for _, l := range w.all {
		if l.failures > 0 {
			l.due, l.streak = time.Time{}, streak{counted: l.counted}
			w.schedule(l)
		}
	}
}
