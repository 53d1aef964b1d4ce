package journal

import (
	"bytes"
	"encoding/binary"
	"iter"
	"strings"
	"time"
)

// Class keeps a sink's kinds of traffic out of each other's way. A lower class
// goes first. The values are stored.
type Class uint8

// The classes.
const (
	Alert Class = iota
	Live
	// Replayed is for replays and retried dead letters.
	Replayed
)

// Lane is a queue of parcels that keep their order.
type Lane struct {
	Class Class
	Name  string
}

// Parked is a parcel that waits on disk, in order of sequence number.
type Parked struct {
	Parcel
	// FailingFor is how much of its patience the parcel has used up.
	FailingFor time.Duration
	// Cause is why its latest attempt failed; empty if it only waits its turn.
	Cause string
}

func lanePrefix(sink string, lane Lane) []byte {
	return encoder(append(key(spaceParked, sink), byte(lane.Class))).string(lane.Name)
}

func parkedKey(sink string, lane Lane, p *Parcel) []byte {
	k := binary.BigEndian.AppendUint32(numbered(lanePrefix(sink, lane), p.Seq), uint32(p.Index))
	return append(k, p.Output...)
}

func decodeParked(value []byte) *Parked {
	d := decoder{bytes.Clone(value)}
	p := new(Parked)
	d.parcel(&p.Parcel)
	p.FailingFor, p.Cause = time.Duration(d.uint()), d.string()
	return p
}

// Park puts a parcel into a lane, or saves what has changed about it. Parking
// twice, as happens when events are read again after a crash, makes one parcel.
func (l *Ledger) Park(lane Lane, p *Parked) {
	k := parkedKey(l.sink, lane, &p.Parcel)
	if _, there := l.journal.get(l.writes(), k); !there {
		l.tally(p, 1)
	}
	value := make(encoder, 0, p.Size()+256).parcel(&p.Parcel).uint(uint64(p.FailingFor)).string(p.Cause)
	l.journal.must(l.writes().Set(k, value, nil))
}

// Unpark removes a parcel from a lane, if it is there.
func (l *Ledger) Unpark(lane Lane, p *Parked) {
	k := parkedKey(l.sink, lane, &p.Parcel)
	if _, there := l.journal.get(l.writes(), k); there {
		l.tally(p, -1)
		l.journal.must(l.writes().Delete(k, nil))
	}
}

// Discard is Unpark for a parcel that will never be delivered.
func (l *Ledger) Discard(lane Lane, p *Parked) {
	l.Unpark(lane, p)
	l.journal.must(l.writes().Set(discardedKey(p.Seq, l.sink), nil, nil))
}

func discardedKey(seq uint64, sink string) []byte {
	return append(numbered(key(spaceDiscarded), seq), sink...)
}

// Discarded reports whether a sink's parcel or dead letter of a stored event was
// thrown away. Without this trace, the event would seem to have been delivered.
func (j *Journal) Discarded(sink string, seq uint64) (discarded bool, err error) {
	err = j.use(func() { _, discarded = j.get(j.db, discardedKey(seq, sink)) })
	return discarded, err
}

func (l *Ledger) tally(p *Parked, sign int) {
	source := strings.Clone(p.Source) // or the map would keep the whole parcel alive
	t := l.State.Parked[source]
	t.Count += uint64(sign)
	t.Bytes += uint64(sign * p.Size())
	if l.State.Parked[source] = t; t.Count == 0 {
		delete(l.State.Parked, source)
	}
}

// Parcels yields a lane's committed parcels in order. Starting from a sequence
// number spares Pebble a walk over all that were removed before it.
func (l *Ledger) Parcels(lane Lane, from uint64) iter.Seq[*Parked] {
	return func(yield func(*Parked) bool) {
		prefix := lanePrefix(l.sink, lane)
		for _, value := range l.journal.entries(numbered(bytes.Clone(prefix), from), prefixEnd(prefix), false) {
			if !yield(decodeParked(value)) {
				return
			}
		}
	}
}

// Lanes yields each lane that has committed parcels, with its first.
func (l *Ledger) Lanes() iter.Seq2[Lane, *Parked] {
	return func(yield func(Lane, *Parked) bool) {
		prefix := key(spaceParked, l.sink)
		for from := prefix; ; {
			lane, first := l.firstParked(prefix, from)
			if first == nil || !yield(lane, first) {
				return
			}
			from = prefixEnd(lanePrefix(l.sink, lane))
		}
	}
}

func (l *Ledger) firstParked(prefix, from []byte) (Lane, *Parked) {
	for k, value := range l.journal.entries(from, prefixEnd(prefix), false) {
		name := (&decoder{k[len(prefix)+1:]}).bytes()
		return Lane{Class(k[len(prefix)]), string(name)}, decodeParked(value)
	}
	return Lane{}, nil
}

// FindParked returns a parcel of the event with a number from a sink's lane, or nil.
func (j *Journal) FindParked(sink string, lane Lane, seq uint64) (found *Parked, err error) {
	err = j.use(func() {
		for _, value := range j.under(numbered(lanePrefix(sink, lane), seq)) {
			found = decodeParked(value)
			return
		}
	})
	return found, err
}
