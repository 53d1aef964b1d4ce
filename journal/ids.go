package journal

import (
	"context"
	"maps"
	"slices"
	"strings"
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

// firstCopy says where and when the event with an id was stored.
type firstCopy struct {
	seq uint64
	at  int64 // in Unix seconds
}

func (e encoder) firstCopy(c firstCopy) encoder { return e.uint(c.seq).uint(uint64(c.at)) }
func (d *decoder) firstCopy() firstCopy         { return firstCopy{d.uint(), int64(d.uint())} }

// knownIDs is what memory holds of the ids. A new id is committed with its event
// as part of a list, and moves to the sorted index later, with many others.
type knownIDs struct {
	// committing is held from a group's first claim until the group is on disk.
	// An id that was filed before its event could outlive it in a crash.
	committing sync.Mutex

	mu sync.Mutex
	// recent holds the listed ids by their keys, but for those that are being filed.
	recent, filing map[string]firstCopy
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
	k.recent, k.filingDue, k.sweepDue = map[string]firstCopy{}, newSignal(), newSignal()
	for _, list := range j.under([]byte{spaceRecentIDs}) {
		for d := (decoder{list}); len(d.rest) > 0; {
			idKey := string(d.bytes())
			k.recent[idKey] = d.firstCopy()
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
		if first, repeat = j.lookUpID(idKey); repeat {
			return first, true
		}
	}
	if k.recent[string(idKey)] = claim; len(k.recent) >= recentLimit {
		k.filingDue.raise()
	}
	if k.next == nil && k.filter != nil && k.filter.outgrown() {
		k.sweepDue.raise()
	}
	return claim, false
}

func (j *Journal) lookUpID(idKey []byte) (firstCopy, bool) {
	if first, ok := j.ids.recent[string(idKey)]; ok {
		return first, true
	}
	if first, ok := j.ids.filing[string(idKey)]; ok {
		return first, true
	}
	if value, ok := j.get(j.db, idKey); ok {
		return (&decoder{value}).firstCopy(), true
	}
	return firstCopy{}, false
}

// recentUnder returns the numbers of the events whose ids' keys have a prefix
// and may not be in the index yet.
func (k *knownIDs) recentUnder(prefix string) (seqs []uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, ids := range [...]map[string]firstCopy{k.recent, k.filing} {
		for idKey, first := range ids {
			if strings.HasPrefix(idKey, prefix) {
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
	k.locked(func() { k.filing, k.recent = k.recent, make(map[string]firstCopy, len(k.recent)) })
	k.committing.Unlock()
	defer k.locked(func() { k.filing = nil })
	if len(k.filing) == 0 {
		return
	}
	var value encoder
	for page := range slices.Chunk(slices.Sorted(maps.Keys(k.filing)), idPage) {
		j.GiveWay()
		batch := j.db.NewBatch()
		for _, idKey := range page {
			value = value[:0].firstCopy(k.filing[idKey])
			j.must(batch.Set([]byte(idKey), value, nil))
		}
		j.commit(batch, pebble.NoSync)
	}
	j.must(j.db.DeleteRange(key(spaceRecentIDs), recentIDsKey(listedUntil+1), pebble.NoSync))
}

// recentIDsKey names the list of a commit by the number of its last event.
func recentIDsKey(seq uint64) []byte { return numbered(key(spaceRecentIDs), seq) }
