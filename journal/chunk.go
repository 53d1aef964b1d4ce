package journal

import (
	"bytes"
	"slices"
	"time"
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

func copyChunk(source string, key, value []byte) chunk {
	d := decoder{bytes.Clone(value)}
	header := d.chunkHeader()
	return chunk{header, source, keyNumber(key), d.rest}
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
