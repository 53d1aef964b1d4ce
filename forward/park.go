package forward

import (
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/journal"
)

// park moves a lane's tasks to the disk. Those in flight go too, and also stay
// in memory: after a crash, a later task must not be there without an earlier.
// The caller schedules the lane.
func (w *worker) park(l *lane) {
	for _, t := range l.queue {
		w.parkTask(t)
	}
	l.queue = slices.Delete(l.queue, l.sending, len(l.queue))
}

func (w *worker) parkTask(t *task) {
	if t.parked == nil {
		t.parked = &journal.Parked{Parcel: t.parcel()}
		w.ledger.Park(t.lane.id, t.parked)
		t.release()
	}
	t.lane.holds(t.parked)
}

// holds notes that a parcel of the lane is on disk.
func (l *lane) holds(p *journal.Parked) {
	if !l.parked || p.Seq < l.from {
		l.from, l.oldest = p.Seq, p.Time
	}
	l.parked = true
}

// parkAll leaves nothing in the windows. No attempt may be in flight.
func (w *worker) parkAll() {
	for _, l := range w.all {
		w.park(l)
	}
	w.advance()
	w.commit()
}

func (w *worker) restoreLanes() {
	for id, first := range w.ledger.Lanes() {
		l := w.lane(id)
		l.holds(first)
		l.suspect = first.Cause != ""
		w.schedule(l)
	}
}

// load fills the empty queue of a parked lane with up to room tasks.
func (w *worker) load(l *lane, room, maxBytes int) {
	if w.ledger.Dirty() {
		w.commit()
	}
	l.parked = false
	for p := range w.ledger.Parcels(l.id, l.from) {
		if len(l.queue) == 0 {
			l.from, l.oldest = p.Seq, p.Time
		} else if len(l.queue) == room || maxBytes <= 0 || time.Since(w.now) > turnLimit {
			l.parked = true
			return
		}
		results := w.meant(&p.Parcel, p.Output == "") // one with an output was counted when that was made
		if len(results) != 1 || results[0].Err != nil || results[0].Message.Event.ID != p.Output {
			// The routes have changed, or have yet to run.
			l.parked = true
			w.replace(l, p, results)
			return
		}
		l.queue = append(l.queue, &task{record: &p.Record, message: results[0].Message, place: results[0].place, lane: l, parked: p})
		maxBytes -= p.Size()
	}
}

// replace parks results in the place of the parcel that stands for them.
func (w *worker) replace(l *lane, p *journal.Parked, results []Prepared) {
	w.ledger.Unpark(l.id, p)
	if !slices.ContainsFunc(results, func(result Prepared) bool { return result.Err != nil }) {
		// The other parts that the same route made would each bring the same results.
		for part := range w.ledger.Parcels(l.id, p.Seq) {
			if part.Seq != p.Seq {
				break
			}
			if slices.Equal(part.Except, p.Except) {
				w.ledger.Unpark(l.id, part)
			}
		}
	}
	w.parkResults(p.Parcel, results, l.id.Class)
}

// adopt queues a parcel that comes from outside the feeds, behind live events.
func (w *worker) adopt(p journal.Parcel) {
	class := journal.Replayed
	if p.Source == event.AlertSource {
		class = journal.Alert
	}
	if w.offline {
		// The server's routes, which may differ from ours, run when it loads this.
		w.parkParcel(journal.Lane{Class: class, Name: p.Key}, p)
		return
	}
	w.parkResults(p, w.meant(&p, true), class)
}

func (w *worker) parkResults(of journal.Parcel, results []Prepared, class journal.Class) {
	w.buryFailures(of, results)
	for _, result := range results {
		if result.Err == nil {
			w.parkParcel(journal.Lane{Class: class, Name: result.Message.Lane}, result.parcelOf(&of.Record, result.Message))
		}
	}
}

func (w *worker) parkParcel(id journal.Lane, p journal.Parcel) {
	l, parked := w.lane(id), &journal.Parked{Parcel: p}
	w.park(l)
	w.ledger.Park(l.id, parked)
	l.holds(parked)
	w.schedule(l)
}

// prepare's result is valid until it is called again.
func (w *worker) prepare(r *journal.Record, counted bool) []Prepared {
	if !w.knows(r.Source) {
		return []Prepared{{
			Cause: "its source left the config",
			Err:   errors.New("put the source " + r.Source + " back into the config, then retry this letter"),
		}}
	}
	w.prepared = w.preparer.prepare(&r.Event, w.prepared[:0], counted)
	return w.prepared
}

// meant prepares a parcel's event and keeps the results that the parcel stands for.
func (w *worker) meant(p *journal.Parcel, counted bool) []Prepared {
	results := w.prepare(&p.Record, counted)
	for i, result := range results {
		if e := result.Message.Event; e != nil && e.ID == p.Output {
			return results[i : i+1]
		}
	}
	return slices.DeleteFunc(results, func(result Prepared) bool {
		return result.Message.Event != nil && slices.Contains(p.Except, result.Message.Event.ID)
	})
}

// buryFailures makes dead letters of the results that failed.
func (w *worker) buryFailures(of journal.Parcel, results []Prepared) {
	for _, result := range results {
		if result.Err == nil {
			continue
		}
		p := of
		if result.Message.Event != nil {
			p = result.parcelOf(&of.Record, result.Message)
		} else {
			// Unless the parcel names it, what the route would have made is unknown,
			// so a retry sends all but what the other routes have made already.
			p.Except = slices.Clone(of.Except)
			for _, other := range results {
				if e := other.Message.Event; e != nil {
					p.Except = append(p.Except, e.ID)
				}
			}
		}
		w.bury(p, result.Cause, result.Err.Error())
	}
}

func (w *worker) bury(p journal.Parcel, cause, detail string) {
	w.ledger.Bury(p, cause, detail)
	w.mourn(&p.Record, cause)
}

// mourn counts and logs a dead letter. It needs no lock.
func (w *worker) mourn(r *journal.Record, cause string) {
	if r.Source != event.AlertSource {
		w.died.Add(1)
	}
	w.trace("dead letter", r, cause)
	w.deadLog.Do(func() {
		w.log.Warn("an event became a dead letter; see `slackgate dead list`", zap.String("id", r.ID), zap.String("cause", cause))
	})
}
