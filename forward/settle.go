package forward

import (
	"cmp"
	"slices"
	"time"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

const (
	firstBackoff = 250 * time.Millisecond
	// maxBackoff is short, so that delivery resumes soon after an outage.
	maxBackoff = 5 * time.Second
	// A wait is at least minWait, or a sink that asks for none would spin, and
	// at most maxWait, or one wild Retry-After would stop it for good.
	minWait, maxWait = 10 * time.Millisecond, time.Hour
)

// streak is a lane's run of failed attempts.
type streak struct {
	failures int
	// failedAt is on the worker's unheld clock.
	failedAt time.Time
	// deliveredThen is the sink's count of deliveries at failedAt.
	deliveredThen uint64
	// suspect means that the lane's first task may be the cause.
	suspect bool
	// counted means that the breaker has heard of this streak.
	counted bool
}

// settle acts on the outcomes of an attempt.
func (w *worker) settle(a *attempt) {
	if w.inFlight--; a.background {
		w.background--
	}
	if a.retry {
		w.lastRetry = w.now
	}
	var v verdict
	for i, t := range a.tasks {
		switch t.outcome = &a.outcomes[i]; t.outcome.Status {
		case sink.Delivered:
			v.delivered++
		case sink.Rejected:
			v.rejected++
		default:
		}
	}
	w.delivered.Add(uint64(v.delivered))
	for _, l := range a.lanes {
		// A send that our own shutdown cut off says nothing about anything.
		if first := w.removeFinished(l); first != nil && !w.stopping {
			w.putOff(l, first, &v)
		}
		w.schedule(l)
	}
	w.judge(a, v)
	w.recycle(a)
}

// removeFinished takes what was delivered or rejected out of a lane, and returns
// the first of its tasks that has to be tried again.
func (w *worker) removeFinished(l *lane) (first *task) {
	sent := l.queue[:l.sending]
	for _, t := range sent {
		switch o := t.outcome; o.Status {
		case sink.Delivered:
			w.trace("delivered", t.record, "")
			w.finish(t)
			l.streak = streak{}
		case sink.Rejected:
			w.noteError(o.Cause)
			w.bury(t.parcel(), o.Cause, o.Detail)
			w.finish(t)
			l.streak = streak{counted: l.counted}
		default:
			first = cmp.Or(first, t)
		}
	}
	if first == nil {
		clear(sent)
		l.queue = l.queue[l.sending:]
	} else {
		l.queue = slices.DeleteFunc(l.queue, func(t *task) bool { return t.lane == nil })
	}
	l.sending = 0
	return first
}

func (w *worker) finish(t *task) {
	if t.parked != nil {
		w.ledger.Unpark(t.lane.id, t.parked)
	}
	t.release()
	t.lane, t.message = nil, sink.Message{}
}

// putOff decides when a lane tries its first task again.
func (w *worker) putOff(l *lane, t *task, v *verdict) {
	o := t.outcome
	if o.Cause != "" || o.Status == sink.Failed {
		w.retries.Add(1)
		w.noteError(cmp.Or(o.Cause, "the sink reported no outcome"))
		w.trace("will retry", t.record, o.Cause)
	}
	wait := min(max(o.After, minWait), maxWait)
	switch o.Status {
	case sink.Wait:
		w.hold(wait)
		if o.Cause != "" {
			// If it is this task that draws the 429s, the others get their turn.
			t.ticket = w.ticket()
		}
	case sink.WaitLane:
		l.due, l.failedAt = w.now.Add(wait), l.failedAt.Add(wait)
		w.park(l)
	case sink.Unreachable:
		v.blame(l, true)
		v.unreachable, l.suspect = true, false
		w.backOff(l)
	default:
		v.blame(l, !l.counted)
		l.counted, l.suspect = true, true
		w.failed(l, t)
	}
}

// failed parks a lane whose first task may be at fault, or gives that task up.
func (w *worker) failed(l *lane, t *task) {
	o := t.outcome
	w.park(l)
	t.parked.Cause = o.Cause
	// Time counts against the task only while the sink works: a destination
	// that serves nobody is waited for without end.
	sinkWorks := o.Status == sink.Failed || w.delivered.Load() > l.deliveredThen
	if sinkWorks && w.breakerClosed() && l.failures > 0 {
		t.parked.FailingFor += max(w.unheld().Sub(l.failedAt), 0)
	}
	if t.parked.FailingFor < cmp.Or(w.dest.DeadAfter, DefaultDeadAfter) {
		w.ledger.Park(l.id, t.parked)
		w.backOff(l)
		return
	}
	w.bury(t.parcel(), o.Cause, o.Detail)
	w.finish(t)
	l.streak = streak{counted: true}
}

func (w *worker) backOff(l *lane) {
	l.due = w.now.Add(min(firstBackoff<<min(l.failures, 10), maxBackoff))
	l.failures, l.failedAt, l.deliveredThen = l.failures+1, w.unheld(), w.delivered.Load()
}

// verdict is what one attempt says about the sink as a whole.
type verdict struct {
	delivered, rejected int
	// failed counts the lanes that failed, news those whose failure tells the
	// breaker something.
	failed, news int
	// ofEvents is set if any of the news is about more than an alert.
	ofEvents    bool
	unreachable bool
}

func (v *verdict) blame(l *lane, news bool) {
	v.failed++
	if news {
		v.news++
		v.ofEvents = v.ofEvents || l.id.Class != journal.Alert
	}
}
