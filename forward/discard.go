package forward

import (
	"cmp"
	"math"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/journal"
)

// Skip discards a sink's whole backlog and ends its replays. It returns how many
// events it discarded; they can be replayed for as long as they are stored.
func (f *Forwarder) Skip(sink string) (skipped uint64, err error) {
	err = f.do(sink, func(w *worker) error {
		skipped = w.skip()
		w.log.Warn("the backlog was skipped", zap.Uint64("events", skipped))
		return nil
	})
	return skipped, err
}

func (w *worker) skip() (skipped uint64) {
	w.awaitAttempts()
	w.parkAll()
	for _, f := range w.feeds {
		end := w.journal.End(f.source)
		skipped += w.backlogOf(f, end)
		w.discardUnread(f, end)
	}
	for _, l := range w.all {
		skipped += w.discardFrom(l, math.MaxUint64, math.MaxUint64)
	}
	w.advance()
	return skipped
}

func (w *worker) maxBacklog() uint64 {
	if w.dest == nil || w.offline {
		return 0
	}
	return uint64(w.dest.MaxBacklog)
}

// enforceMaxBacklog drops the oldest events beyond the sink's limit, but no
// alert. It looks once a second, which lets a healthy sink absorb a burst.
func (w *worker) enforceMaxBacklog() {
	limit := w.maxBacklog()
	if limit == 0 || w.now.Sub(w.shedAt) < time.Second {
		return
	}
	if w.shedAt = w.now; w.backlog() <= limit {
		return
	}
	w.awaitAttempts()
	w.parkUnread(limit)
	dropped := w.dropParked(max(w.parkedCount(), limit) - limit)
	w.commit()
	if w.dropped.Add(dropped); dropped > 0 {
		w.dropLog.Do(func() {
			w.log.Warn("the backlog passed max_backlog, so its oldest events are dropped", zap.Uint64("dropped", w.dropped.Load()))
		})
	}
}

// parkUnread parks all that waits, as far as a moment allows. Only the routes can
// tell which of the unread events the sink is owed, and the rest must not count.
func (w *worker) parkUnread(limit uint64) {
	const moment = 10 * turnLimit
	for start, more := time.Now(), true; more; {
		more = false
		for _, f := range w.feeds {
			if w.now = time.Now(); f.class == journal.Live && w.now.Sub(start) < moment && w.backlog() > limit {
				more = w.readPage(f) || more
			}
		}
		w.parkAll()
	}
}

func (w *worker) dropParked(n uint64) (dropped uint64) {
	var oldestFirst line
	for _, l := range w.all {
		if l.id.Class != journal.Alert {
			l.join(&oldestFirst, l.from)
		}
	}
	for dropped < n && oldestFirst.Len() > 0 {
		l, until := oldestFirst.first(), uint64(math.MaxUint64)
		if l.leave(); oldestFirst.Len() > 0 {
			until = oldestFirst.first().from
		}
		if dropped += w.discardFrom(l, n-dropped, until); l.parked {
			l.join(&oldestFirst, l.from)
		}
	}
	for oldestFirst.Len() > 0 {
		w.schedule(oldestFirst.first())
	}
	return dropped
}

// discardFrom discards up to n of a parked lane's first parcels, none with a
// number above until.
func (w *worker) discardFrom(l *lane, n, until uint64) (discarded uint64) {
	const commitEvery = 4096
	l.parked = false
	for p := range w.ledger.Parcels(l.id, l.from) {
		if discarded == n || p.Seq > until {
			l.holds(p)
			break
		}
		w.ledger.Discard(l.id, p)
		if discarded++; discarded%commitEvery == 0 {
			w.commit()
		}
	}
	w.schedule(l)
	return discarded
}

// discardUnread moves the cursor of a feed whose window is empty.
func (w *worker) discardUnread(f *feed, to journal.Position) {
	if f.replay == nil {
		w.markDiscarded(f.source, f.unread.Until(to))
	}
	f.unread = f.unread.Past(to)
	f.owed, w.unsaved = f.unread, true
}

func (w *worker) markDiscarded(source string, more journal.Cursor) {
	spans := slices.Concat(w.ledger.State.Discarded[source], more)
	slices.SortFunc(spans, func(a, b journal.Span) int { return cmp.Compare(a.From.Seq, b.From.Seq) })
	w.ledger.State.Discarded[source] = compactSpans(spans)
}

// compactSpans joins spans that touch, and then the nearest until few are left.
// That errs toward calling a delivered event discarded, never the reverse.
func compactSpans(spans journal.Cursor) journal.Cursor {
	const most = 16
	gapAfter := func(i int) uint64 { return max(spans[i+1].From.Count, spans[i].To.Count) - spans[i].To.Count }
	for len(spans) > 1 {
		nearest := 0
		for i := range len(spans) - 1 {
			if gapAfter(i) < gapAfter(nearest) {
				nearest = i
			}
		}
		if gapAfter(nearest) > 0 && len(spans) <= most {
			break
		}
		if next := spans[nearest+1]; next.To.Seq > spans[nearest].To.Seq {
			spans[nearest].To = next.To
		}
		spans = slices.Delete(spans, nearest+1, nearest+2)
	}
	return spans
}
