package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/journal"
	"github.com/slackgate/slackgate/template"
)

// ReplayRequest asks for stored events to be sent to a sink, through its routes.
type ReplayRequest struct {
	Sink string
	// From is a removed sink. With it, only what that sink was owed is sent.
	From         string
	Since, Until time.Time
	When         string
	// Interactive lets commands and interactions through, which runs them again.
	Interactive bool
	DryRun      bool
}

// ReplayStatus is a replay's progress.
type ReplayStatus struct {
	ID uint64
	// Total counts the stored events to look at, and Done those looked at.
	Total, Done uint64
	// Matched counts the events that were sent, or that a dry run would send.
	Matched  uint64
	Finished bool
}

// replay is a journal.Replay with its condition compiled.
type replay struct {
	journal.Replay
	when *template.Condition
	// broken is why when did not compile.
	broken error
}

func compileReplay(saved journal.Replay) *replay {
	r := &replay{Replay: saved}
	if saved.When != "" {
		r.when, r.broken = template.CompileCondition(saved.When)
	}
	return r
}

var errNotAskedFor = errors.New("commands and interactions are replayed only when asked for")

// selects reports whether the replay is to send a record.
func (r *replay) selects(record *journal.Record) (bool, error) {
	switch {
	case !(journal.Query{Since: r.Since, Until: r.Until}).Within(record.Time):
		return false, nil
	case r.From != "" && record.AskedSink == r.From:
		return false, nil
	case r.broken != nil:
		return false, r.broken
	case r.when != nil:
		if match, err := r.when.Match(event.Masked(&record.Event)); !match {
			return false, err
		}
	}
	if record.Kind.Interactive() && !r.Interactive {
		return false, errNotAskedFor
	}
	return true, nil
}

// admit is selects, with a dead letter for what must not vanish in silence.
func (w *worker) admit(r *replay, record *journal.Record) bool {
	selected, err := r.selects(record)
	switch {
	case err == nil:
	case !errors.Is(err, errNotAskedFor):
		w.bury(journal.Parcel{Record: *record}, "the replay's condition failed", err.Error())
	case r.From != "":
		// It was owed and never delivered, so an operator has to decide.
		w.bury(journal.Parcel{Record: *record}, err.Error(), "Retry this letter to run the request now.")
	}
	return selected
}

// Replay starts a replay, which goes on across restarts and yields to live
// events. Status shows its progress.
func (f *Forwarder) Replay(ctx context.Context, req ReplayRequest) (ReplayStatus, error) {
	w, err := f.worker(req.Sink)
	if err != nil {
		return ReplayStatus{}, err
	}
	r := compileReplay(journal.Replay{
		ID: uint64(time.Now().UnixMicro()), Cursors: map[string]journal.Cursor{},
		Since: req.Since, Until: req.Until, When: req.When, Interactive: req.Interactive, From: req.From,
	})
	if r.broken != nil {
		return ReplayStatus{}, fmt.Errorf("%w: --when: %w", ErrRefused, r.broken)
	}
	if req.From != "" {
		return f.handOver(ctx, w, r, req.DryRun)
	}
	if err := w.planReplay(r); err != nil {
		return ReplayStatus{}, err
	}
	if req.DryRun {
		return w.rehearse(ctx, r)
	}
	return w.startReplay(r)
}

// planReplay sets a replay's cursors. They end where live delivery stands, which
// brings the rest anyway.
func (w *worker) planReplay(r *replay) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, source := range w.routedSources() {
		from, to := w.journal.Bounds(source, journal.Query{Since: r.Since, Until: r.Until})
		cursor := journal.Cursor{{From: from}}.Until(to)
		if live := w.liveFeed(source); live != nil && len(live.unread) > 0 {
			cursor = cursor.Until(live.unread[len(live.unread)-1].From)
		}
		r.Cursors[source] = cursor
	}
	return w.checkPresent()
}

func (w *worker) liveFeed(source string) *feed {
	for _, f := range w.feeds {
		if f.source == source && f.replay == nil {
			return f
		}
	}
	return nil
}

func (w *worker) startReplay(r *replay) (status ReplayStatus, err error) {
	for _, cursor := range r.Cursors {
		count, _ := cursor.Remaining(journal.Position{})
		r.Total += count
	}
	err = w.do(func() error {
		w.log.Info("replay started", zap.Uint64("replay", r.ID), zap.Uint64("events", r.Total))
		status = w.progress(w.openReplay(r.Replay))
		w.retireReplays()
		return nil
	})
	return status, err
}

func (w *worker) openReplay(saved journal.Replay) *replay {
	r := compileReplay(saved)
	if len(r.Cursors) == 0 {
		// Its feeds are all that a worker knows of a replay.
		r.Cursors = map[string]journal.Cursor{"": nil}
	}
	for source, cursor := range r.Cursors {
		w.feeds = append(w.feeds, &feed{source: source, class: journal.Replayed, replay: r, owed: cursor, unread: cursor})
	}
	return r
}

func (w *worker) replays() (running []*replay) {
	for _, f := range w.feeds {
		if f.replay != nil && !slices.Contains(running, f.replay) {
			running = append(running, f.replay)
		}
	}
	return running
}

func (w *worker) progress(r *replay) ReplayStatus {
	var left uint64
	for _, f := range w.feeds {
		if f.replay == r {
			count, _ := f.owed.Remaining(journal.Position{})
			left += count
		}
	}
	return ReplayStatus{ID: r.ID, Total: r.Total, Done: r.Total - left, Matched: r.Matched, Finished: left == 0}
}

func (w *worker) retireReplays() {
	const remembered = 10
	for _, r := range w.replays() {
		if status := w.progress(r); status.Finished {
			w.feeds = slices.DeleteFunc(w.feeds, func(f *feed) bool { return f.replay == r })
			w.replayed = append(w.replayed[max(len(w.replayed)-remembered+1, 0):], status)
			w.unsaved = true
			w.log.Info("replay finished", zap.Uint64("replay", r.ID), zap.Uint64("sent", r.Matched))
		}
	}
}

// CancelReplays ends a sink's replays, and returns how many there were. What
// they have read ahead is still delivered.
func (f *Forwarder) CancelReplays(sink string) (cancelled int, err error) {
	err = f.do(sink, func(w *worker) error {
		cancelled = len(w.replays())
		for _, f := range w.feeds {
			if f.replay != nil && len(f.unread) > 0 {
				f.owed, f.unread = f.owed.Until(f.unread[0].From), nil
			}
		}
		w.retireReplays()
		return nil
	})
	return cancelled, err
}

// rehearse counts what a replay would send. It needs no lock.
func (w *worker) rehearse(ctx context.Context, r *replay) (ReplayStatus, error) {
	status := ReplayStatus{Finished: true}
	for source, cursor := range r.Cursors {
		for _, span := range cursor {
			for record, err := range w.journal.Scan(ctx, journal.Query{Sources: []string{source}, After: span.From.Seq, Before: span.To.Seq + 1}) {
				if err != nil {
					return status, err
				}
				w.rehearseOne(r, record, &status)
			}
		}
	}
	return status, nil
}

func (w *worker) rehearseOne(r *replay, record *journal.Record, status *ReplayStatus) {
	status.Total++
	status.Done++
	if selected, _ := r.selects(record); selected && (w.dest == nil || len(w.dest.foresee(&record.Event)) > 0) {
		status.Matched++
	}
}
