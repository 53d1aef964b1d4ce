package journal

import (
	"bytes"
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/slackgate/slackgate/internal/wait"
)

// idLifetime outlasts Slack's retries, which may go on for a day.
const idLifetime = 48 * time.Hour

// knownIDs spares nearly every new event the search of the store for its id.
// The store stays the truth: the filter can only say that an id is not there.
type knownIDs struct {
	// The committer holds mu from its first look at a group until the group is
	// in the store, so an id is always either found by a sweep or told to it.
	mu sync.Mutex
	// filter is nil until the first sweep has seen every id; next is the one
	// that a sweep is filling.
	filter, next *bloomFilter
}

// add notes an id's key, and reports whether it may have been stored before.
func (k *knownIDs) add(key []byte) (maybeKnown bool) {
	if k.next != nil {
		k.next.add(key)
	}
	return k.filter == nil || k.filter.add(key)
}

// bloomFilter has a fixed size of 4 MiB. It errs on about one id in 1,000 when it
// holds a million, and on one in four with ten million.
type bloomFilter struct {
	seed  maphash.Seed
	words []uint64
}

func newBloomFilter() *bloomFilter { return &bloomFilter{maphash.MakeSeed(), make([]uint64, 1<<19)} }

// add sets three bits of one word, which costs a single cache miss.
func (f *bloomFilter) add(key []byte) (wereSet bool) {
	h := maphash.Bytes(f.seed, key)
	word, bits := &f.words[h>>45], uint64(1)<<(h&63)|1<<(h>>6&63)|1<<(h>>12&63)
	wereSet = *word&bits == bits
	*word |= bits
	return wereSet
}

func (k *knownIDs) locked(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
}

// sweepIDs forgets the ids that have had their time, and makes a new filter of
// the rest. It goes a page at a time, so that acks do not notice.
func (j *Journal) sweepIDs(ctx context.Context) {
	oldestStored := j.Head() + 1
	for _, source := range j.streams.names() {
		if header, last, ok := j.chunkFrom(source, 0); ok {
			oldestStored = min(oldestStored, last-uint64(header.count)+1)
		}
	}
	j.must(j.db.DeleteRange(key(spaceDiscarded), discardedKey(oldestStored, ""), pebble.NoSync))
	cutoff := time.Now().Add(-max(idLifetime, j.opts.Retention))
	// The ids of stored events stay for Find, but not without end: a removed
	// sink can keep one event for months, and with it all later ids.
	longAgo := cutoff.Add(-7 * 24 * time.Hour)
	expired := func(seq uint64, stored time.Time) bool {
		return stored.Before(cutoff) && (seq < oldestStored || stored.Before(longAgo))
	}

	j.ids.locked(func() { j.ids.next = newBloomFilter() })
	for from := []byte{spaceIDs}; from != nil; from = j.sweepPage(from, expired) {
		if wait.For(ctx, time.Millisecond) != nil {
			return
		}
	}
	j.ids.locked(func() { j.ids.filter, j.ids.next = j.ids.next, nil })
}

// sweepPage returns the key at which the next page starts, or nil.
func (j *Journal) sweepPage(from []byte, expired func(seq uint64, stored time.Time) bool) (next []byte) {
	const pageSize = 2000
	batch, kept := j.db.NewBatch(), make([][]byte, 0, pageSize)
	for k, value := range j.entries(from, []byte{spaceIDs + 1}, false) {
		if len(kept)+int(batch.Count()) == pageSize {
			next = bytes.Clone(k)
			break
		}
		if d := (decoder{value}); expired(d.uint(), time.Unix(int64(d.uint()), 0)) {
			j.must(batch.Delete(k, nil))
		} else {
			kept = append(kept, bytes.Clone(k))
		}
	}
	j.commit(batch, pebble.NoSync)
	j.ids.locked(func() {
		for _, k := range kept {
			j.ids.next.add(k)
		}
	})
	return next
}
