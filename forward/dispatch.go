package forward

import (
	"context"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

const (
	maxBatchBytes = 3 << 20
	// batchSpacing is the least time from a batch that was not full to the next.
	// An idle sink still sends at once, and a busy one saves round trips and fsyncs.
	batchSpacing = 10 * time.Millisecond
	// suspectSpacing is how long fresh events may keep retries waiting.
	suspectSpacing = 2 * time.Second
)

// attempt is one call of a sink's Send.
type attempt struct {
	tasks    []*task
	lanes    []*lane
	messages []sink.Message
	outcomes []sink.Outcome
	bytes    int
	// background marks a retry or a replay, retry only the former.
	background, retry bool
	// report tells the breaker how it went.
	report func(error)
}

// dispatcher is a worker's account of its senders.
type dispatcher struct {
	attempts             chan *attempt
	spare                []*attempt
	inFlight, background int
	// holdUntil is a pause that the destination asked for, restUntil one of ours.
	holdUntil, restUntil time.Time
	// heldFor sums up the destination's pauses, to holdUntil.
	heldFor   time.Duration
	lastRetry time.Time
}

func (w *worker) held() bool    { return w.now.Before(w.holdUntil) }
func (w *worker) resting() bool { return w.now.Before(w.restUntil) }

func (w *worker) hold(pause time.Duration) {
	if more := pause - max(w.holdUntil.Sub(w.now), 0); more > 0 {
		w.holdUntil, w.heldFor = w.now.Add(pause), w.heldFor+more
	}
}

// unheld is a clock that stands still while the destination wants a pause.
func (w *worker) unheld() time.Time { return w.now.Add(max(w.holdUntil.Sub(w.now), 0) - w.heldFor) }

func (w *worker) startSenders(ctx context.Context) (stop func()) {
	w.attempts = make(chan *attempt, w.traits.Concurrency)
	var senders sync.WaitGroup
	for range w.traits.Concurrency {
		senders.Go(func() {
			for a := range w.attempts {
				w.dest.Sink.Send(ctx, a.messages, a.outcomes)
				w.results <- a
			}
		})
	}
	return func() {
		close(w.attempts)
		senders.Wait()
	}
}

// dispatch gives work to the idle senders, and reports whether it ran out of time.
func (w *worker) dispatch() (more bool) {
	for w.inFlight < w.traits.Concurrency && !w.held() && !w.resting() {
		from := w.nextLine()
		if from == nil {
			return false
		}
		report, err := w.breaker.Allow()
		if err != nil {
			return false
		}
		a := w.newAttempt()
		a.report, a.retry = report, from == &w.suspects
		a.background = a.retry || from.first().id.Class == journal.Replayed
		full := w.fill(a, from)
		if len(a.tasks) == 0 {
			report(errNoVerdict)
			w.spare = append(w.spare, a)
			return true
		}
		if !full && w.traits.BatchSize > 1 && !w.behind(journal.Replayed) {
			w.restUntil = w.now.Add(batchSpacing)
		}
		if w.inFlight++; a.background {
			w.background++
		}
		w.attempts <- a
	}
	return false
}

// nextLine says which lanes send next. Retries and replays get half of the
// senders at most, so that a few hanging requests cannot hold up the rest, and
// a probe goes to a lane that has not failed, if there is one.
func (w *worker) nextLine() *line {
	roomForBackground := w.background < (w.traits.Concurrency+1)/2
	fresh := w.fresh.Len() > 0 && (roomForBackground || w.fresh.first().id.Class != journal.Replayed)
	retry := w.suspects.Len() > 0 && roomForBackground
	switch {
	case retry && (!fresh || w.breaker.State() == gobreaker.StateClosed && w.now.Sub(w.lastRetry) > suspectSpacing):
		return &w.suspects
	case fresh:
		return &w.fresh
	}
	return nil
}

func (w *worker) newAttempt() *attempt {
	last := len(w.spare) - 1
	if last < 0 {
		return new(attempt)
	}
	a := w.spare[last]
	w.spare = w.spare[:last]
	return a
}

// recycle keeps an attempt's slices, but not the events that they point to.
func (w *worker) recycle(a *attempt) {
	clear(a.tasks)
	clear(a.lanes)
	clear(a.messages)
	*a = attempt{tasks: a.tasks[:0], lanes: a.lanes[:0], messages: a.messages[:0], outcomes: a.outcomes[:0]}
	w.spare = append(w.spare, a)
}

// fill takes tasks from a line in the order of their arrival, and reports
// whether the attempt is full.
func (w *worker) fill(a *attempt, from *line) (full bool) {
	for from.Len() > 0 && !full {
		l := from.first()
		if len(l.queue) == 0 {
			if len(a.tasks) > 0 && time.Since(w.now) > turnLimit {
				full = true
				break
			}
			room := w.traits.BatchSize - len(a.tasks)
			if l.suspect {
				room = 1
			}
			if w.load(l, room, maxBatchBytes-a.bytes); len(l.queue) == 0 {
				w.schedule(l)
				full = time.Since(w.now) > turnLimit
				continue
			}
		}
		t := l.queue[l.sending]
		if l.sending++; l.sending == 1 {
			a.lanes = append(a.lanes, l)
		}
		a.tasks, a.messages, a.outcomes = append(a.tasks, t), append(a.messages, t.message), append(a.outcomes, sink.Outcome{})
		a.bytes += max(len(t.message.Body), len(t.message.Event.JSON))
		full = len(a.tasks) == w.traits.BatchSize || a.bytes >= maxBatchBytes
		if l.sending < len(l.queue) {
			// Loaded tasks have no ticket, and so go together.
			l.join(from, rankOf(l, l.queue[l.sending].ticket))
		} else {
			l.leave()
		}
	}
	for _, l := range a.lanes {
		l.leave()
	}
	return full
}
