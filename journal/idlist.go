package journal

import (
	"bytes"
	"iter"
	"slices"
)

// firstCopy says where and when the event with an id was stored.
type firstCopy struct {
	seq uint64
	at  int64 // in Unix seconds
}

func (e encoder) firstCopy(c firstCopy) encoder { return e.uint(c.seq).uint(uint64(c.at)) }
func (d *decoder) firstCopy() firstCopy         { return firstCopy{d.uint(), int64(d.uint())} }

// idList holds the keys of ids with their first copies, in order of arrival.
// It is searched too seldom to be worth a map.
type idList struct {
	// encoded is the form in which any stretch of the list is stored.
	encoded      encoder
	starts       []int
	fingerprints []fingerprint
}

func (l *idList) len() int { return len(l.starts) }

func (l *idList) add(key []byte, id fingerprint, first firstCopy) {
	l.starts, l.fingerprints = append(l.starts, len(l.encoded)), append(l.fingerprints, id)
	l.encoded = l.encoded.bytes(key).firstCopy(first)
}

func (l *idList) clear() { *l = idList{l.encoded[:0], l.starts[:0], l.fingerprints[:0]} }

func (l *idList) at(start int) ([]byte, firstCopy) {
	d := decoder{l.encoded[start:]}
	return d.bytes(), d.firstCopy()
}

func (l *idList) find(key []byte, id fingerprint) (firstCopy, bool) {
	for i, other := range l.fingerprints {
		if other == id {
			if otherKey, first := l.at(l.starts[i]); bytes.Equal(otherKey, key) {
				return first, true
			}
		}
	}
	return firstCopy{}, false
}

// sorted returns the entries' starts in the order of their keys.
func (l *idList) sorted() []int {
	keyAt := func(start int) []byte { return (&decoder{l.encoded[start:]}).bytes() }
	starts := slices.Clone(l.starts)
	slices.SortFunc(starts, func(a, b int) int { return bytes.Compare(keyAt(a), keyAt(b)) })
	return starts
}

// listedIDs yields the entries of an encoded list.
func listedIDs(encoded []byte) iter.Seq2[[]byte, firstCopy] {
	return func(yield func([]byte, firstCopy) bool) {
		for d := (decoder{encoded}); len(d.rest) > 0; {
			if !yield(d.bytes(), d.firstCopy()) {
				return
			}
		}
	}
}
