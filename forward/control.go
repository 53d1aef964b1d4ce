package forward

import (
	"errors"
	"fmt"

	"github.com/slackgate/slackgate/journal"
)

var (
	// ErrUnknownSink means that neither the config nor the data folder has the sink.
	ErrUnknownSink = errors.New("there is no sink")
	// ErrRefused marks a request that cannot be carried out as it stands.
	ErrRefused = errors.New("refused")
	// ErrStopped means that the forwarder is shutting down.
	ErrStopped = errors.New("slackgate is stopping")
)

// do runs a change on the worker's goroutine, and returns once it is on disk.
func (w *worker) do(change func() error) error {
	result := make(chan error, 1)
	command := func() {
		if !w.enrolled && w.dest != nil {
			// The server is stopped, and has not run since the sink was added.
			w.enrol()
		}
		err := change()
		w.sync()
		result <- err
	}
	select {
	case w.commands <- command:
		return <-result
	case <-w.done:
		return ErrStopped
	}
}

func (f *Forwarder) do(sink string, change func(*worker) error) error {
	w, err := f.worker(sink)
	if err != nil {
		return err
	}
	return w.do(func() error { return change(w) })
}

// Pause stops deliveries to a sink, across restarts. Its events wait.
func (f *Forwarder) Pause(sink string) error { return f.setPaused(sink, true) }

// Resume ends a pause.
func (f *Forwarder) Resume(sink string) error { return f.setPaused(sink, false) }

func (f *Forwarder) setPaused(sink string, paused bool) error {
	return f.do(sink, func(w *worker) error {
		w.ledger.State.Paused = paused
		w.paused.Store(paused)
		if !paused {
			w.resume()
		}
		return nil
	})
}

// Retry queues sinks' dead letters again, behind live events and with their ids.
func (f *Forwarder) Retry(letters ...*journal.DeadLetter) error {
	bySink := map[string][]*journal.DeadLetter{}
	for _, letter := range letters {
		bySink[letter.Sink] = append(bySink[letter.Sink], letter)
	}
	for sink, letters := range bySink {
		if err := f.do(sink, func(w *worker) error { return w.retry(letters) }); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) retry(letters []*journal.DeadLetter) error {
	if err := w.checkPresent(); err != nil {
		return err
	}
	for _, letter := range letters {
		// Someone else may have retried or dropped it since it was listed.
		if _, err := w.journal.DeadLetter(letter.ID); err == nil {
			w.ledger.Unbury(letter.ID)
			w.adopt(letter.Parcel)
		}
	}
	return nil
}

func (w *worker) checkPresent() error {
	if w.dest == nil && w.ledger.State.Removed {
		return fmt.Errorf("%w: the sink %s is no longer in the config; put it back, or hand its events to another with `slackgate replay NEW --from %[2]s`",
			ErrRefused, w.name)
	}
	return nil
}
