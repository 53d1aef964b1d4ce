package forward

import (
	"cmp"
	"slices"

	"github.com/slackgate/slackgate/journal"
)

// The states of a Fate.
const (
	FateDelivered = "delivered"
	FateWaiting   = "waiting"
	FateRetrying  = "retrying"
	FateDead      = "dead"
	// FateFiltered means that today's routes do not bring the event to the sink.
	FateFiltered = "filtered"
	// FateDiscarded covers a skip, max_backlog, a dropped dead letter, and what came
	// while the sink was out of the config.
	FateDiscarded = "discarded"
	// FateEarlier means that the event came before the sink did. A replay leaves no trace.
	FateEarlier = "earlier"
)

// Fate is what has become of an event at one sink. It is not stored but derived,
// from cursors, parked parcels, dead letters and the routes as they are today.
type Fate struct {
	Sink, State, Cause string
	// DeadLetter is the id of the letter, in the state FateDead.
	DeadLetter uint64
}

// Fates returns an event's fate at each sink that its source may lead to.
func (f *Forwarder) Fates(r *journal.Record) ([]Fate, error) {
	var fates []Fate
	for _, w := range f.sorted() {
		fate, err := w.fate(r)
		if err != nil {
			return nil, err
		}
		if fate.Sink = w.name; fate.State != "" {
			fates = append(fates, fate)
		}
	}
	return fates, nil
}

func (w *worker) fate(r *journal.Record) (Fate, error) {
	lanes, wanted := []string{r.Key}, true
	if w.dest != nil {
		results := w.dest.foresee(&r.Event)
		wanted = len(results) > 0
		for _, result := range results {
			lanes = append(lanes, result.Message.Lane)
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if fate, err := w.fateOnDisk(r.Seq, lanes); fate.State != "" || err != nil {
		return fate, err
	}
	state := w.ledger.State
	switch live := w.liveFeed(r.Source); {
	case live != nil && wanted && r.AskedSink != w.name && live.awaits(r.Seq):
		if w.failing {
			return Fate{State: FateWaiting, Cause: w.lastError}, nil
		}
		return Fate{State: FateWaiting}, nil
	case !w.enrolled || state.Removed || !slices.Contains(w.routedSources(), r.Source):
		return Fate{}, nil
	case !wanted:
		return Fate{State: FateFiltered}, nil
	case r.Seq <= state.Joined[r.Source]:
		return Fate{State: FateEarlier}, nil
	case state.Discarded[r.Source].Holds(r.Seq):
		return Fate{State: FateDiscarded}, nil
	}
	return Fate{State: FateDelivered}, nil
}

func (w *worker) fateOnDisk(seq uint64, lanes []string) (Fate, error) {
	if letters, err := w.journal.DeadLettersOf(w.name, seq); len(letters) > 0 {
		return Fate{State: FateDead, Cause: letters[0].Cause, DeadLetter: letters[0].ID}, err
	}
	for _, name := range lanes {
		for class := range journal.Replayed + 1 {
			switch p, err := w.journal.FindParked(w.name, journal.Lane{Class: class, Name: name}, seq); {
			case p != nil && p.Cause != "":
				return Fate{State: FateRetrying, Cause: p.Cause}, nil
			case p != nil || err != nil:
				return Fate{State: FateWaiting}, err
			}
		}
	}
	if discarded, err := w.journal.Discarded(w.name, seq); discarded || err != nil {
		return Fate{State: FateDiscarded}, err
	}
	return Fate{}, nil
}

// awaits reports whether the event with this number is unread or has an open task.
func (f *feed) awaits(seq uint64) bool {
	for _, p := range f.window {
		at, _ := slices.BinarySearchFunc(p.tasks, seq, func(t task, seq uint64) int { return cmp.Compare(t.record.Seq, seq) })
		for ; at < len(p.tasks) && p.tasks[at].record.Seq == seq; at++ {
			if p.tasks[at].feed != nil {
				return true
			}
		}
	}
	return f.unread.Holds(seq)
}
