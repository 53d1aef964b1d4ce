package forward

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/slackgate/slackgate/journal"
)

// handOverBatch is how many parcels a worker adopts between its other work.
const handOverBatch = 256

// handOver replays to w what the removed sink r.From was owed. If that is all of
// it, w also inherits the unfinished replays and the dead letters, and the old
// sink is forgotten. That comes last, so a crash on the way loses nothing.
func (f *Forwarder) handOver(ctx context.Context, w *worker, r *replay, dryRun bool) (ReplayStatus, error) {
	old, err := f.worker(r.From)
	if err != nil {
		return ReplayStatus{}, err
	}
	owed, ledger := old.status(), f.journal.Ledger(old.name)
	if err := w.checkHeir(old, ledger.State); err != nil {
		return ReplayStatus{}, err
	}
	for source, cursor := range ledger.State.Cursors {
		r.Cursors[source] = cursor.Until(f.journal.End(source))
	}
	if dryRun {
		status, err := w.rehearse(ctx, r)
		for p := range parcelsOf(ledger) {
			w.rehearseOne(r, &p.Record, &status)
		}
		return status, err
	}

	leavesSome := r.When != "" || !r.Until.IsZero() || !owed.Oldest.IsZero() && r.Since.After(owed.Oldest)
	// Parcels go first, since they are older than what the cursors hold.
	err = inBatches(w, parcelsOf(ledger), func(p *journal.Parked) {
		// A parcel is owed even if it was once asked, and Oldest does not cover retried letters.
		p.AskedSink, leavesSome = "", leavesSome || p.Time.Before(r.Since)
		if w.admit(r, &p.Record) {
			r.Matched++
			w.adopt(p.Parcel)
		}
		r.Total++
	})
	if err != nil {
		return ReplayStatus{}, err
	}
	status, err := w.startReplay(r)
	if err != nil || leavesSome {
		return status, err
	}
	for _, unfinished := range ledger.State.Replays {
		unfinished.Total, unfinished.Matched = 0, 0
		if _, err := w.startReplay(compileReplay(unfinished)); err != nil {
			return status, err
		}
	}
	if err := w.inheritDead(old.name); err != nil {
		return status, err
	}
	return status, old.do(func() error { old.skip(); return nil })
}

func (w *worker) checkHeir(old *worker, state journal.SinkState) error {
	if gone := state.Removed || old.dest == nil; old == w || !gone {
		return fmt.Errorf("%w: --from takes a sink that has left the config, and %s has not", ErrRefused, old.name)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, source := range w.sources {
		waiting, _ := state.Ahead(source).Remaining(w.journal.End(source))
		if waiting+state.Parked[source].Count > 0 && !slices.Contains(w.routedSources(), source) {
			return fmt.Errorf("%w: %s is owed events of the source %s, which no route brings to %s; add one first",
				ErrRefused, old.name, source, w.name)
		}
	}
	return w.checkPresent()
}

func (w *worker) inheritDead(from string) (err error) {
	letters := func(yield func(*journal.DeadLetter) bool) {
		for letter, readErr := range w.journal.DeadLetters(journal.DeadQuery{Sink: from}) {
			if err = readErr; err != nil || !yield(letter) {
				return
			}
		}
	}
	if err := inBatches(w, letters, func(letter *journal.DeadLetter) {
		w.ledger.Unbury(letter.ID)
		w.ledger.Bury(letter.Parcel, letter.Cause, letter.Detail)
	}); err != nil {
		return err
	}
	return err
}

func parcelsOf(ledger *journal.Ledger) iter.Seq[*journal.Parked] {
	return func(yield func(*journal.Parked) bool) {
		for lane := range ledger.Lanes() {
			for p := range ledger.Parcels(lane, 0) {
				if !yield(p) {
					return
				}
			}
		}
	}
}

// inBatches calls apply for each item on the worker's goroutine.
func inBatches[T any](w *worker, items iter.Seq[T], apply func(T)) error {
	batch := make([]T, 0, handOverBatch)
	flush := func() error {
		return w.do(func() error {
			for _, item := range batch {
				apply(item)
			}
			batch = batch[:0]
			return nil
		})
	}
	for item := range items {
		if batch = append(batch, item); len(batch) == handOverBatch {
			if err := flush(); err != nil {
				return err
			}
		}
	}
	return flush()
}
