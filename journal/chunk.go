package journal

import (
	"bytes"
	"slices"
	"sync"
	"time"
	"unsafe"
	"weak"
)

// chunkHeader precedes a run of one source's records with consecutive numbers.
type chunkHeader struct {
	start Position
	count int
	// stamp is no earlier than any arrival in this chunk or before it.
	stamp time.Time
}

func (h chunkHeader) append(e encoder) encoder { return e.position(h.start).int(h.count).time(h.stamp) }

func (d *decoder) chunkHeader() chunkHeader { return chunkHeader{d.position(), d.int(), d.time()} }

func chunkKey(source string, lastSeq uint64) []byte {
	return numbered(key(spaceEvents, source), lastSeq)
}

// chunk is a copy of one, for its records to point into.
type chunk struct {
	chunkHeader
	source  string
	lastSeq uint64
	encoded []byte
}

// chunkCopies lets sinks that read a chunk at about the same time share one copy.
// It keeps none alive.
type chunkCopies struct {
	mu    sync.Mutex
	slots [251]struct {
		lastSeq uint64
		start   weak.Pointer[byte]
	}
}

func (c *chunkCopies) of(source string, key, value []byte) chunk {
	lastSeq := keyNumber(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	slot := &c.slots[lastSeq%uint64(len(c.slots))]
	start := slot.start.Value()
	if start == nil || slot.lastSeq != lastSeq {
		start = &bytes.Clone(value)[0]
		slot.lastSeq, slot.start = lastSeq, weak.Make(start)
	}
	d := decoder{unsafe.Slice(start, len(value))}
	header := d.chunkHeader()
	return chunk{header, source, lastSeq, d.rest}
}

// appendRecords adds the chunk's records with numbers in (after, until].
func (c chunk) appendRecords(records []Record, after, until uint64) []Record {
	d, at := decoder{c.encoded}, c.start
	records = slices.Grow(records, c.count)
	for seq := c.lastSeq - uint64(c.count) + 1; seq <= min(c.lastSeq, until); seq++ {
		before := len(d.rest)
		var r Record
		d.record(&r)
		at = Position{seq, at.Count + 1, at.Bytes + uint64(before-len(d.rest))}
		if seq > after {
			r.Source, r.Seq, r.position = c.source, seq, at
			records = append(records, r)
		}
	}
	return records
}
