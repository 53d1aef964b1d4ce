package journal

import (
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// graveyard counts dead letters, which sinks, sources and operators all change.
type graveyard struct {
	// change is held from deciding on a change until it is committed.
	change sync.Mutex
	lastID uint64

	mu     sync.Mutex
	counts map[owner]uint64
}

// owner is a sink, or else a source.
type owner struct{ sink, source string }

func (l *DeadLetter) owner() owner {
	if l.Sink != "" {
		return owner{sink: l.Sink}
	}
	return owner{source: l.Source}
}

func (g *graveyard) count(o owner) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.counts[o]
}

func (g *graveyard) sources() (names []string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for o := range g.counts {
		if o.sink == "" {
			names = append(names, o.source)
		}
	}
	return names
}

func (j *Journal) countDead() {
	j.dead.counts = map[owner]uint64{}
	for k := range j.under([]byte{spaceDeadIndex}) {
		sink, rest := cutName(k[1:])
		source, _ := cutName(rest)
		j.dead.counts[owner{sink, source}]++
	}
	if last, ok := j.get(j.db, []byte{spaceLastDead}); ok {
		j.dead.lastID = (&decoder{last}).uint()
	}
}

// DeadCount returns how many dead letters a sink has.
func (j *Journal) DeadCount(sink string) uint64 { return j.dead.count(owner{sink: sink}) }

func deadKey(id uint64) []byte { return numbered(key(spaceDead), id) }

// indexKey is the same for a parcel that dies again after a crash.
func (l *DeadLetter) indexKey() []byte {
	if l.Sink == "" {
		return numbered(key(spaceDeadIndex, "", l.Source), l.ID)
	}
	return append(deadIndexPrefix(l.Sink, l.Seq), l.Output...)
}

func deadIndexPrefix(sink string, seq uint64) []byte {
	return numbered(key(spaceDeadIndex, sink, ""), seq)
}

func (l *DeadLetter) encode() []byte {
	return encoder{}.string(l.Sink).parcel(&l.Parcel).time(l.Time).string(l.Cause).string(l.Detail).
		bytes(l.Raw).string(l.Position).bytes(l.Context)
}

// decodeLetter keeps value.
func decodeLetter(id uint64, value []byte) *DeadLetter {
	d := decoder{value}
	l := &DeadLetter{ID: id, Sink: d.string()}
	d.parcel(&l.Parcel)
	l.Time, l.Cause, l.Detail = d.time(), d.string(), d.string()
	l.Raw, l.Position, l.Context = d.bytes(), d.string(), d.bytes()
	return l
}

// deadChange is the dead letters that one commit removes, and then adds.
type deadChange struct {
	remove []uint64
	add    []*DeadLetter
}

// changeDead puts a change into an indexed batch and calls commit.
func (j *Journal) changeDead(batch *pebble.Batch, change deadChange, commit func()) {
	if len(change.remove)+len(change.add) == 0 {
		commit()
		return
	}
	g := &j.dead
	g.change.Lock()
	defer g.change.Unlock()
	deltas := map[owner]int{}
	for _, id := range change.remove {
		if value, ok := j.get(batch, deadKey(id)); ok {
			letter := decodeLetter(id, value)
			j.must(batch.Delete(deadKey(id), nil))
			j.must(batch.Delete(letter.indexKey(), nil))
			deltas[letter.owner()]--
		}
	}
	for _, letter := range change.add {
		letter.ID, letter.Time = g.lastID+1, time.Now()
		if earlier, ok := j.get(batch, letter.indexKey()); ok {
			letter.ID = (&decoder{earlier}).uint()
		} else {
			g.lastID++
			deltas[letter.owner()]++
		}
		j.must(batch.Set(deadKey(letter.ID), letter.encode(), nil))
		j.must(batch.Set(letter.indexKey(), encoder{}.uint(letter.ID), nil))
	}
	j.must(batch.Set([]byte{spaceLastDead}, encoder{}.uint(g.lastID), nil))

	// Whoever sees the letters also sees their count.
	g.mu.Lock()
	defer g.mu.Unlock()
	commit()
	for o, delta := range deltas {
		if g.counts[o] += uint64(delta); g.counts[o] == 0 {
			delete(g.counts, o)
		}
	}
}

// DeadLetter returns the letter with an id.
func (j *Journal) DeadLetter(id uint64) (letter *DeadLetter, err error) {
	err = j.use(func() {
		if value, ok := j.get(j.db, deadKey(id)); ok {
			letter = decodeLetter(id, value)
		}
	})
	if err == nil && letter == nil {
		err = ErrNotFound
	}
	return letter, err
}

// DeadLettersOf returns a sink's letters that hold the event with a number.
func (j *Journal) DeadLettersOf(sink string, seq uint64) (letters []*DeadLetter, err error) {
	err = j.use(func() {
		for _, entry := range j.under(deadIndexPrefix(sink, seq)) {
			id := (&decoder{entry}).uint()
			if value, ok := j.get(j.db, deadKey(id)); ok {
				letters = append(letters, decodeLetter(id, value))
			}
		}
	})
	return letters, err
}

// DropDead deletes dead letters for good. Those already gone are passed over.
func (j *Journal) DropDead(letters ...*DeadLetter) error {
	return j.use(func() {
		var change deadChange
		batch := j.db.NewIndexedBatch()
		for _, letter := range letters {
			change.remove = append(change.remove, letter.ID)
			if letter.Sink != "" {
				j.must(batch.Set(discardedKey(letter.Seq, letter.Sink), nil, nil))
			}
		}
		j.changeDead(batch, change, func() { j.commit(batch, pebble.Sync) })
	})
}
