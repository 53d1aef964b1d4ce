package journal

import (
	"bytes"
	"context"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2"
)

const (
	// recentLimit is how many ids are filed in the index at once. Ids come in no
	// order, so whatever is flushed of the index must be merged with all of it.
	recentLimit = 28_000
	// idPage is how many ids a filing or a sweep handles before acks get their turn.
	idPage = 1000
)

// knownIDs is what memory holds of the ids. A new id is committed with its event
// as part of a list, and moves to the sorted index later, with many others.
type knownIDs struct {
	// committing is held from a group's first claim until the group is on disk.
	// An id that was filed before its event could outlive it in a crash.
	committing sync.Mutex

	mu sync.Mutex
	// recent holds the listed ids, but for those that are being filed.
	recent, filing idList
	// filter spares nearly every new id the search. It is nil until the first
	// sweep has seen all ids; next is the one that a sweep is filling.
	filter, next *bloomFilter

	// filer is held for the length of a filing.
	filer               sync.Mutex
	filingDue, sweepDue signal
}

func (k *knownIDs) locked(f func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	f()
}

func (j *Journal) loadRecentIDs() {
	k := &j.ids
	k.filingDue, k.sweepDue = newSignal(), newSignal()
	for _, list := range j.under([]byte{spaceRecentIDs}) {
		for idKey, first := range listedIDs(list) {
			k.recent.add(idKey, fingerprintOf(idKey), first)
		}
	}
}

// claimID remembers an id for a new event, unless an earlier one has it.
func (j *Journal) claimID(idKey []byte, claim firstCopy) (first firstCopy, repeat bool) {
	k, id := &j.ids, fingerprintOf(idKey)
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.next != nil {
		k.next.add(id)
	}
	if k.filter == nil || k.filter.add(id) {
		if first, repeat = j.lookUpID(idKey, id); repeat {
			return first, true
		}
	}
	if k.recent.add(idKey, id, claim); k.recent.len() >= recentLimit {
		k.filingDue.raise()
	}
	if k.next == nil && k.filter != nil && k.filter.outgrown() {
		k.sweepDue.raise()
	}
	return claim, false
}

func (j *Journal) lookUpID(idKey []byte, id fingerprint) (firstCopy, bool) {
	if first, ok := j.ids.recent.find(idKey, id); ok {
		return first, true
	}
	if first, ok := j.ids.filing.find(idKey, id); ok {
		return first, true
	}
	if value, ok := j.get(j.db, idKey); ok {
		return (&decoder{value}).firstCopy(), true
	}
	return firstCopy{}, false
}

// recentUnder returns the numbers of the events whose ids' keys have a prefix
// and may not be in the index yet.
func (k *knownIDs) recentUnder(prefix []byte) (seqs []uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, list := range [...]idList{k.recent, k.filing} {
		for idKey, first := range listedIDs(list.encoded) {
			if bytes.HasPrefix(idKey, prefix) {
				seqs = append(seqs, first.seq)
			}
		}
	}
	return seqs
}

func (j *Journal) fileLoop(ctx context.Context) {
	for {
		select {
		case <-j.ids.filingDue:
			j.fileIDs()
		case <-ctx.Done():
			return
		}
	}
}

// fileIDs moves the recent ids to the index. Their lists are deleted last, so a
// crash on the way only has them filed again.
func (j *Journal) fileIDs() {
	k := &j.ids
	k.filer.Lock()
	defer k.filer.Unlock()
	k.committing.Lock()
	listedUntil := j.Head()
	k.locked(func() { k.filing, k.recent = k.recent, k.filing })
	k.committing.Unlock()
	defer k.locked(k.filing.clear)
	if k.filing.len() == 0 {
		return
	}
	var value encoder
	for page := range slices.Chunk(k.filing.sorted(), idPage) {
		j.GiveWay()
		batch := j.db.NewBatch()
		for _, start := range page {
			idKey, first := k.filing.at(start)
			value = value[:0].firstCopy(first)
			j.must(batch.Set(idKey, value, nil))
		}
		j.commit(batch, pebble.NoSync)
	}
	j.must(j.db.DeleteRange(key(spaceRecentIDs), recentIDsKey(listedUntil+1), pebble.NoSync))
}

// recentIDsKey names the list of a commit by the number of its last event.
func recentIDsKey(seq uint64) []byte { return numbered(key(spaceRecentIDs), seq) }
