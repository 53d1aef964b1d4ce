package journal

import (
	"bytes"
	"cmp"
	"iter"
	"math"
	"slices"
	"sync"
)

// DeadQuery selects dead letters. Its zero value selects all, oldest first.
type DeadQuery struct {
	// Sink or Source selects the letters that this job gave up on.
	Sink, Source string
	// After and Before are letter ids, and exclusive.
	After, Before uint64
	NewestFirst   bool
}

func (q DeadQuery) selects(value []byte) bool {
	d := decoder{value}
	sink, source := d.string(), d.string()
	return (q.Sink == "" || q.Sink == sink) && (q.Source == "" || sink == "" && q.Source == source)
}

// DeadLetters yields the letters that a query selects among those that exist
// when it starts, so a loop that retries them ends even if they die again.
func (j *Journal) DeadLetters(q DeadQuery) iter.Seq2[*DeadLetter, error] {
	return func(yield func(*DeadLetter, error) bool) {
		j.dead.change.Lock()
		rest := q
		rest.Before = min(cmp.Or(q.Before, math.MaxUint64), j.dead.lastID+1)
		j.dead.change.Unlock()
		read := j.entries
		if o := (owner{q.Sink, q.Source}); o != (owner{}) && j.dead.count(o) <= fewLetters {
			read = j.lettersOf(o)
		}
		for rest.After < rest.Before-1 {
			var page []*DeadLetter
			if err := j.use(func() { page = deadPage(&rest, read) }); err != nil {
				yield(nil, err)
				return
			}
			for _, letter := range page {
				if !yield(letter, nil) {
					return
				}
			}
		}
	}
}

// fewLetters is up to how many of one job's letters are found by the index, and
// not by a walk past every other job's. The index is in the order of events, so
// each query has to sort all that the job has.
const fewLetters = 10_000

// entryReader is Journal.entries, or a function that yields a part of that.
type entryReader func(lower, upper []byte, backward bool) iter.Seq2[[]byte, []byte]

// lettersOf reads only one job's letters.
func (j *Journal) lettersOf(o owner) entryReader {
	all := sync.OnceValue(func() (ids []uint64) {
		for _, entry := range j.under(key(spaceDeadIndex, o.sink, o.source)) {
			ids = append(ids, (&decoder{entry}).uint())
		}
		slices.Sort(ids)
		return ids
	})
	return func(lower, upper []byte, backward bool) iter.Seq2[[]byte, []byte] {
		from, _ := slices.BinarySearch(all(), keyNumber(lower))
		to, _ := slices.BinarySearch(all(), keyNumber(upper))
		ids := slices.All(all()[from:to])
		if backward {
			ids = slices.Backward(all()[from:to])
		}
		return func(yield func(k, value []byte) bool) {
			for _, id := range ids {
				if value, ok := j.get(j.db, deadKey(id)); ok && !yield(deadKey(id), value) {
					return
				}
			}
		}
	}
}

// deadPage reads some letters and narrows q to the rest.
func deadPage(q *DeadQuery, read entryReader) (page []*DeadLetter) {
	budget := 256 << 10
	for k, value := range read(deadKey(q.After+1), deadKey(q.Before), q.NewestFirst) {
		id := keyNumber(k)
		if q.selects(value) {
			page = append(page, decodeLetter(id, bytes.Clone(value)))
		}
		if q.NewestFirst {
			q.Before = id
		} else {
			q.After = id
		}
		if budget -= len(value); budget <= 0 {
			return page
		}
	}
	q.After = q.Before
	return page
}
