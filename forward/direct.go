package forward

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

// ErrNoAnswer means that a request was stored, the app did not answer it, and it
// is now a dead letter.
var ErrNoAnswer = errors.New("the app did not answer")

// Answer stores a command or interaction, sends it to one sink at once, past
// backlog and breaker, and returns the app's reply, all within ctx's deadline.
// That sink never gets the request again unless an operator says so. After any
// error but ErrNoAnswer, the request may not be stored.
func (f *Forwarder) Answer(ctx context.Context, sinkName string, e *event.Event) (sink.Reply, journal.Receipt, error) {
	w, err := f.worker(sinkName)
	if err != nil {
		return sink.Reply{}, journal.Receipt{}, err
	}
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(3 * time.Second)
	}
	receipt, err := f.journal.AppendAsked(e, sinkName, deadline)
	if err != nil || receipt.Repeat {
		return sink.Reply{}, receipt, err
	}
	record := &journal.Record{Event: *e, Seq: receipt.Seq, AskedSink: sinkName}
	reply, outcome := w.ask(ctx, record)
	if outcome.Status == sink.Delivered {
		// Should this fail, the next start makes a dead letter, which is safe.
		_ = f.journal.Settle(receipt.Seq, nil)
		return reply, receipt, nil
	}
	cause := "no answer: " + outcome.Cause
	_ = f.journal.Settle(receipt.Seq, &journal.DeadLetter{
		Sink: sinkName, Parcel: journal.Parcel{Record: *record, Output: e.ID}, Cause: cause, Detail: outcome.Detail,
	})
	w.mourn(record, cause)
	return sink.Reply{}, receipt, fmt.Errorf("%w: %s", ErrNoAnswer, outcome.Cause)
}

// ask needs no lock, so that a busy worker does not delay the answer.
func (w *worker) ask(ctx context.Context, r *journal.Record) (sink.Reply, sink.Outcome) {
	results := w.dest.Prepare(&r.Event, nil)
	if len(results) == 0 {
		w.trace("filtered", r, "")
		return sink.Reply{}, sink.Outcome{Status: sink.Delivered}
	}
	if i := slices.IndexFunc(results, func(p Prepared) bool { return p.Err != nil }); i >= 0 {
		return sink.Reply{}, sink.Outcome{Cause: results[i].Cause, Detail: results[i].Err.Error()}
	}
	asker, ok := w.dest.Sink.(sink.Asker)
	switch {
	case !ok:
		return sink.Reply{}, sink.Outcome{Cause: "this type of sink gives no answers"}
	case w.paused.Load():
		return sink.Reply{}, sink.Outcome{Cause: "the sink is paused"}
	}
	reply, outcome := asker.Ask(ctx, results[0].Message)
	if outcome.Status == sink.Delivered {
		w.delivered.Add(1)
		w.trace("answered", r, "")
	}
	return reply, outcome
}

// SendNow makes one attempt to deliver an event that the journal cannot take, to
// those of the named sinks that its routes lead to; nil names all. It returns
// the sinks that are worth another attempt.
func (f *Forwarder) SendNow(ctx context.Context, e *event.Event, sinks []string) (failed []string) {
	for _, w := range f.sorted() {
		if w.dest != nil && (sinks == nil || slices.Contains(sinks, w.name)) && !w.sendNow(ctx, e) {
			failed = append(failed, w.name)
		}
	}
	return failed
}

func (w *worker) sendNow(ctx context.Context, e *event.Event) (settled bool) {
	for _, result := range w.dest.Prepare(e, nil) {
		if result.Err != nil {
			continue
		}
		outcomes := make([]sink.Outcome, 1)
		if w.active() {
			w.dest.Sink.Send(ctx, []sink.Message{result.Message}, outcomes)
		}
		if status := outcomes[0].Status; status != sink.Delivered && status != sink.Rejected {
			return false
		}
	}
	return true
}
