package forward

import (
	"maps"
	"slices"
	"time"

	"github.com/slackgate/slackgate/journal"
)

// SinkStatus is how one sink is doing. Its texts are fit for a log.
type SinkStatus struct {
	Name, Type, Target string
	// Sources are those that a route may bring to the sink.
	Sources []string
	// Removed marks a sink that left the config and is still owed something.
	Paused, Removed bool
	// Breaker is "closed", "open" or "half-open".
	Breaker string
	// Backlog counts the events that wait, also those that a filter has yet to
	// see. Parked is the part of it that stepped aside for others.
	Backlog, Parked uint64
	// Oldest is when the longest-waiting event arrived, replays aside.
	Oldest time.Time
	// Down means that deliveries fail and none has succeeded since.
	Down        bool
	LastError   string
	LastErrorAt time.Time
	// Delivered, Retries and Dropped count from the start of the process.
	// Dropped is what passed max_backlog.
	Delivered, Retries, Dropped uint64
	// DeadLetters is how many the sink has now.
	DeadLetters uint64
	// Events leaves alerts out, so that their own failures raise none.
	Events Trouble
	// Replays are those that run, and the last few that finished.
	Replays []ReplayStatus
}

// Trouble is the part of a sink's status that may call for an alert.
type Trouble struct {
	Down   bool
	Oldest time.Time
	// Died counts new dead letters from the start of the process.
	Died uint64
}

// Status describes every sink, in the order of their names.
func (f *Forwarder) Status() []SinkStatus {
	statuses := make([]SinkStatus, 0, len(f.workers))
	for _, w := range f.sorted() {
		if s := w.status(); s.Name != "" {
			statuses = append(statuses, s)
		}
	}
	return statuses
}

// status is zero for a sink that the data folder does not know.
func (w *worker) status() SinkStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.enrolled {
		return SinkStatus{}
	}
	s := SinkStatus{
		Name: w.name, Target: w.traits.Target, Sources: w.routedSources(),
		Paused: w.paused.Load(), Removed: w.ledger.State.Removed, Breaker: w.breaker.State().String(),
		Backlog: w.backlog(), Parked: w.parkedCount(), LastError: w.lastError, LastErrorAt: w.lastErrorAt,
		Delivered: w.delivered.Load(), Retries: w.retries.Load(), Dropped: w.dropped.Load(),
		DeadLetters: w.journal.DeadCount(w.name), Replays: slices.Clone(w.replayed),
	}
	if w.dest != nil {
		s.Type = w.dest.Type
	}
	oldest := w.oldest()
	s.Oldest = earlier(oldest[journal.Alert], oldest[journal.Live])
	s.Down = w.failing && len(w.all) > 0
	s.Events = Trouble{Down: s.Down && w.failingEvents, Oldest: oldest[journal.Live], Died: w.died.Load()}
	for _, r := range w.replays() {
		s.Replays = append(s.Replays, w.progress(r))
	}
	return s
}

func (w *worker) routedSources() []string {
	if w.dest != nil {
		return w.dest.Plan.Sources()
	}
	return slices.Sorted(maps.Keys(w.ledger.State.Cursors))
}

func (w *worker) parkedCount() (n uint64) {
	for _, tally := range w.ledger.State.Parked {
		n += tally.Count
	}
	return n
}

func (w *worker) backlog() uint64 {
	n := w.parkedCount()
	for _, f := range w.feeds {
		n += w.backlogOf(f, w.journal.End(f.source))
	}
	return n
}

// backlogOf leaves out a replay, unless it is stranded at a removed sink.
func (w *worker) backlogOf(f *feed, end journal.Position) uint64 {
	if f.replay != nil && !w.ledger.State.Removed {
		return 0
	}
	unread, _ := f.unread.Remaining(end)
	return unread + uint64(f.open)
}

// oldest returns, for each class, when its longest-waiting event arrived.
func (w *worker) oldest() (oldest [journal.Replayed + 1]time.Time) {
	for _, l := range w.all {
		if at := &oldest[l.id.Class]; len(l.queue) > 0 {
			*at = earlier(*at, l.queue[0].record.Time)
		} else {
			*at = earlier(*at, l.oldest)
		}
	}
	for _, f := range w.feeds {
		if f.replay == nil && f.open == 0 {
			if next, _, _ := w.peek(f, 1); len(next) > 0 {
				oldest[f.class] = earlier(oldest[f.class], next[0].Time)
			}
		}
	}
	return oldest
}

// earlier takes the zero time for none.
func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
