package journal

import (
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// SinkState is all that is saved about a sink, but for its parcels.
type SinkState struct {
	// Cursors holds what the sink has yet to pass, by source.
	Cursors map[string]Cursor `json:"cursors"`
	// Parked sums up the parked parcels, by source. The Ledger keeps it right.
	Parked  map[string]Tally `json:"parked"`
	Replays []Replay         `json:"replays,omitempty"`
	Paused  bool             `json:"paused,omitempty"`
	// Removed is set while the sink is not in the server's config.
	Removed bool `json:"removed,omitempty"`
	// Joined is the latest event's number when the sink began to take a source.
	Joined map[string]uint64 `json:"joined"`
	// Discarded holds, by source, the latest stretches that were skipped or
	// dropped, so that their events are not shown as delivered.
	Discarded map[string]Cursor `json:"discarded"`
}

// Tally is a number of events and their size.
type Tally struct {
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

// Replay is a second pass of a sink over stored events.
type Replay struct {
	ID      uint64            `json:"id"`
	Cursors map[string]Cursor `json:"cursors"`
	Since   time.Time         `json:"since,omitzero"`
	Until   time.Time         `json:"until,omitzero"`
	When    string            `json:"when,omitempty"`
	// Interactive lets commands and interactions through.
	Interactive bool `json:"interactive,omitempty"`
	// From is the removed sink whose backlog this is, if any.
	From    string `json:"from,omitempty"`
	Total   uint64 `json:"total"`
	Matched uint64 `json:"matched"`
}

// Ahead returns the spans of a source that the sink or its replays have yet to
// pass. They may overlap, and are in no order.
func (s SinkState) Ahead(source string) Cursor {
	spans := slices.Clone(s.Cursors[source])
	for _, replay := range s.Replays {
		spans = append(spans, replay.Cursors[source]...)
	}
	return spans
}

func (s SinkState) clone() SinkState {
	s.Cursors, s.Parked = cloneMap(s.Cursors), cloneMap(s.Parked)
	s.Joined, s.Discarded = cloneMap(s.Joined), cloneMap(s.Discarded)
	s.Replays = slices.Clone(s.Replays)
	for i := range s.Replays {
		s.Replays[i].Cursors = cloneMap(s.Replays[i].Cursors)
	}
	return s
}

// cloneMap never returns nil.
func cloneMap[V any](m map[string]V) map[string]V {
	clone := make(map[string]V, len(m))
	maps.Copy(clone, m)
	return clone
}

// ledgers holds each sink's state as last committed. The values are not changed.
type ledgers struct {
	mu     sync.RWMutex
	states map[string]SinkState
}

func (j *Journal) loadLedgers() {
	j.ledgers.states = map[string]SinkState{}
	for k, value := range j.under([]byte{spaceLedgers}) {
		sink, _ := cutName(k[1:])
		var state SinkState
		j.must(json.Unmarshal(value, &state))
		j.ledgers.states[sink] = state
	}
}

// Sinks returns the committed state of every sink that has a ledger. The
// states are shared, and must not be changed.
func (j *Journal) Sinks() map[string]SinkState {
	j.ledgers.mu.RLock()
	defer j.ledgers.mu.RUnlock()
	return maps.Clone(j.ledgers.states)
}

// Ledger is one sink's account: its cursors and parked parcels. Changes take
// effect together, at Commit. A ledger is for one goroutine.
type Ledger struct {
	// State is the owner's to change.
	State SinkState

	journal *Journal
	sink    string
	batch   *pebble.Batch
	letters deadChange
}

// Ledger returns a sink's ledger, which is empty for a new sink.
func (j *Journal) Ledger(sink string) *Ledger {
	return &Ledger{State: j.Sinks()[sink].clone(), journal: j, sink: sink}
}

func (l *Ledger) writes() *pebble.Batch {
	if l.batch == nil {
		l.batch = l.journal.db.NewIndexedBatch()
	}
	return l.batch
}

// Bury adds a dead letter of this sink.
func (l *Ledger) Bury(p Parcel, cause, detail string) {
	l.letters.add = append(l.letters.add, &DeadLetter{Sink: l.sink, Parcel: p, Cause: cause, Detail: detail})
}

// Unbury removes a dead letter, whose parcel the caller has taken up again.
func (l *Ledger) Unbury(id uint64) { l.letters.remove = append(l.letters.remove, id) }

// Dirty reports whether parcels or dead letters have changed since the last commit.
func (l *Ledger) Dirty() bool {
	return l.batch != nil || len(l.letters.add)+len(l.letters.remove) > 0
}

// Commit saves the changes, which reach the disk moments later. A crash before
// that undoes them whole, so that deliveries are repeated and none is lost.
func (l *Ledger) Commit() { l.save(pebble.NoSync, false) }

// Sync is Commit that waits for the disk.
func (l *Ledger) Sync() { l.save(pebble.Sync, false) }

// Delete forgets a sink that is owed nothing.
func (l *Ledger) Delete() { l.save(pebble.Sync, true) }

func (l *Ledger) save(opts *pebble.WriteOptions, forget bool) {
	j, batch := l.journal, l.writes()
	if forget {
		j.must(batch.Delete(key(spaceLedgers, l.sink), nil))
	} else {
		state, err := json.Marshal(l.State)
		j.must(err)
		j.must(batch.Set(key(spaceLedgers, l.sink), state, nil))
	}
	j.changeDead(batch, l.letters, func() { j.commit(batch, opts) })
	l.batch, l.letters = nil, deadChange{}

	j.ledgers.mu.Lock()
	defer j.ledgers.mu.Unlock()
	if forget {
		delete(j.ledgers.states, l.sink)
	} else {
		j.ledgers.states[l.sink] = l.State.clone()
	}
}
