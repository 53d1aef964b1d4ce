package journal

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"pgregory.net/rapid"

	"github.com/slackgate/slackgate/event"
)

func scanIDs(t tester, j *Journal, q Query) (ids []string) {
	t.Helper()
	for r, err := range j.Scan(context.Background(), q) {
		check(t, err)
		ids = append(ids, r.ID)
	}
	return ids
}

func TestCopiesAtTheSameInstantAreStoredOnce(t *testing.T) {
	j := inMemory(t)
	receipts := make([]Receipt, 50)
	var senders sync.WaitGroup
	for i := range receipts {
		senders.Go(func() { receipts[i], _ = j.Append(message("slack", "Ev1", 10), time.Now().Add(time.Minute)) })
	}
	senders.Wait()
	originals := 0
	for _, r := range receipts {
		if r.Seq != 1 {
			t.Errorf("a copy got the number %d", r.Seq)
		}
		if !r.Repeat {
			originals++
		}
	}
	if ids := scanIDs(t, j, Query{}); originals != 1 || len(ids) != 1 {
		t.Errorf("%d copies counted as the original, and %v are stored", originals, ids)
	}
}

func TestAnIDIsScopedBySourceAndApp(t *testing.T) {
	j := inMemory(t)
	otherApp, otherSource := message("slack", "Ev1", 0), message("slack", "Ev1", 0)
	otherApp.Origin, otherSource.Source = "slack/A2", "bus"
	for _, e := range []*event.Event{message("slack", "Ev1", 0), otherApp, otherSource, message("slack", "Ev10", 0)} {
		if mustAppend(t, j, e).Repeat {
			t.Errorf("%s of %s from %s counts as a repeat", e.ID, e.Source, e.Origin)
		}
	}
	if found, err := j.Find("Ev1"); err != nil || len(found) != 3 {
		t.Errorf("Find returned %d events, %v; want 3", len(found), err)
	}
}

func TestAnIDOutlivesRestartsAndItsEventForTwoDays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opts := Options{FS: vfs.NewMem(), Retention: time.Minute}
		// The journal runs only in short spells, which is quicker to simulate.
		repeatAfter := func(d time.Duration) bool {
			time.Sleep(d)
			j := open(t, opts)
			defer j.Close()
			time.Sleep(6 * time.Minute)
			if ids := scanIDs(t, j, Query{}); len(ids) > 0 {
				t.Errorf("%v outlived the retention", ids)
			}
			return mustAppend(t, j, message("slack", "Ev1", 0)).Repeat
		}
		got := []bool{repeatAfter(0), repeatAfter(24 * time.Hour), repeatAfter(23 * time.Hour), repeatAfter(2 * time.Hour)}
		if want := []bool{false, true, true, false}; !slices.Equal(got, want) {
			t.Errorf("repeat after 0, 24, 47 and 49 hours: %v, want %v", got, want)
		}
	})
}

func TestScanAgreesWithAList(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		j := inMemory(t)
		sources := rapid.SampledFrom([]string{"a", "ab", "b"})
		clock := time.Now().Add(-100 * time.Hour)
		start := clock
		var all []event.Event
		for range rapid.IntRange(0, 12).Draw(t, "batches") {
			batch := Batch{Source: sources.Draw(t, "source")}
			for range rapid.IntRange(0, 6).Draw(t, "events") {
				e := message(batch.Source, fmt.Sprint(len(all)), rapid.SampledFrom([]int{0, 30 << 10, 70 << 10}).Draw(t, "size"))
				clock = clock.Add(time.Duration(rapid.IntRange(0, 9).Draw(t, "gap")) * time.Second)
				e.Time = clock
				batch.Events, all = append(batch.Events, *e), append(all, *e)
			}
			check(t, j.AppendBatch(context.Background(), batch))
		}
		moment := func(label string) time.Time {
			if rapid.Bool().Draw(t, "no "+label) {
				return time.Time{}
			}
			return start.Add(time.Duration(rapid.IntRange(-70, 200).Draw(t, label)) * time.Second)
		}
		for range 10 {
			q := Query{
				Sources: rapid.SliceOfDistinct(sources, rapid.ID).Draw(t, "sources"), Since: moment("since"), Until: moment("until"),
				After: rapid.Uint64Range(0, 20).Draw(t, "after"), Before: rapid.Uint64Range(0, 60).Draw(t, "before"),
				NewestFirst: rapid.Bool().Draw(t, "newest first"),
			}
			var want []string
			for i, e := range all {
				seq := uint64(i + 1)
				inTime := !e.Time.Before(q.Since) && (q.Until.IsZero() || e.Time.Before(q.Until))
				if inTime && seq > q.After && (q.Before == 0 || seq < q.Before) && (len(q.Sources) == 0 || slices.Contains(q.Sources, e.Source)) {
					want = append(want, e.ID)
				}
			}
			if q.NewestFirst {
				slices.Reverse(want)
			}
			if got := scanIDs(t, j, q); !slices.Equal(got, want) {
				t.Fatalf("%+v: got %v, want %v", q, got, want)
			}
		}
	})
}

func TestRetentionKeepsWhatAnySinkIsOwed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := open(t, Options{FS: vfs.NewMem(), Retention: time.Minute})
		at := []Position{{}}
		for i := range 8 {
			mustAppend(t, j, message("slack", fmt.Sprint(i+1), 0))
			at = append(at, j.End("slack"))
		}
		removed, slow := j.Ledger("removed"), j.Ledger("slow")
		removed.State.Cursors["slack"] = Cursor{{From: at[1], To: &at[3]}}
		slow.State.Replays = []Replay{{Cursors: map[string]Cursor{"slack": {{From: at[4], To: &at[5]}}}}}
		slow.State.Cursors["slack"] = Cursor{{From: at[6]}}
		removed.Sync()
		slow.Sync()

		expect := func(after time.Duration, want string) {
			t.Helper()
			time.Sleep(after)
			if got := strings.Join(scanIDs(t, j, Query{}), ""); got != want {
				t.Errorf("stored: %s, want %s", got, want)
			}
		}
		expect(55*time.Second, "12345678")
		expect(time.Minute, "23578")
		removed.Delete()
		slow.State.Replays, slow.State.Cursors["slack"] = nil, Cursor{{From: at[8]}}
		slow.Sync()
		expect(time.Minute, "")
		check(t, j.Close())
		if seq := mustAppend(t, open(t, j.opts), message("slack", "9", 0)).Seq; seq != 9 {
			t.Errorf("numbering went on at %d, want 9", seq)
		}
	})
}

func TestTheStepsOfFreeSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const floor = 1 << 20
		disk := vfs.NewMem()
		j := open(t, Options{FS: disk, MinFree: floor})
		mustAppend(t, j, message("slack", "delivered", 0))
		ledger := j.Ledger("sink")
		ledger.State.Cursors["slack"] = Cursor{{From: j.End("slack")}}
		ledger.Sync()
		mustAppend(t, j, message("slack", "waiting", 0))

		for _, step := range []struct {
			free          uint64
			stored        int
			room, appends bool
		}{{3 * floor, 2, true, true}, {3*floor - 1, 1, true, true}, {2*floor - 1, 1, false, true}, {floor - 1, 1, false, false}, {4 * floor, 1, true, true}} {
			disk.TestingSetDiskUsage(vfs.DiskUsage{AvailBytes: step.free, TotalBytes: 1 << 30})
			time.Sleep(3 * time.Second)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			room := j.AwaitRoom(ctx, "csv") == nil
			cancel()
			receipt, err := j.Append(message("slack", "delivered", 0), time.Now().Add(time.Second))
			stored := len(scanIDs(t, j, Query{}))
			if stored != step.stored || room != step.room || receipt.Repeat != step.appends || errors.Is(err, ErrFull) == step.appends || (j.Ready() == nil) != step.appends {
				t.Errorf("at %+v: %d stored, room %v, append %+v %v, ready %v", step, stored, room, receipt, err, j.Ready())
			}
		}
	})
}

func TestASourcePausesWhileAGibibyteWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := inMemory(t)
		ledger := j.Ledger("sink")
		ledger.State.Parked["csv"] = Tally{Count: 1, Bytes: maxWaiting - 100}
		ledger.State.Cursors["csv"] = Cursor{{}}
		ledger.Sync()
		hasRoom := func(source string) bool {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			return j.AwaitRoom(ctx, source) == nil
		}
		before := hasRoom("csv")
		mustAppend(t, j, message("csv", "row", 100))
		if !before || hasRoom("csv") || !hasRoom("other") {
			t.Errorf("room before %v, after %v, for another source %v", before, hasRoom("csv"), hasRoom("other"))
		}
	})
}

func TestDeadLettersAreCountedOnceAndSurviveARestart(t *testing.T) {
	j := inMemory(t)
	ledger := j.Ledger("hook")
	for _, seq := range []uint64{1, 2, 1} {
		ledger.Bury(Parcel{Record: Record{Event: *message("csv", "id", 0), Seq: seq}, Output: "id"}, "HTTP 400", "no")
		ledger.Commit()
	}
	check(t, j.AppendBatch(t.Context(), Batch{Source: "csv", Dead: []DeadLetter{{Raw: []byte("a,b")}, {Raw: []byte("c")}}}))
	check(t, j.AppendBatch(t.Context(), Batch{Source: "csv", Mends: []uint64{3}}))
	check(t, j.Close())

	j = open(t, j.opts)
	ofSink, ofSource := j.letters(t, DeadQuery{Sink: "hook", NewestFirst: true}), j.letters(t, DeadQuery{Source: "csv"})
	if len(ofSink) != 2 || ofSink[0].Seq != 2 || j.DeadCount("hook") != 2 {
		t.Fatalf("the sink has %d letters, and counts %d; want 2, newest first", len(ofSink), j.DeadCount("hook"))
	}
	if len(ofSource) != 1 || string(ofSource[0].Raw) != "c" || j.Sources()[0].DeadLetters != 1 {
		t.Fatalf("the source has %+v and reports %+v", ofSource, j.Sources())
	}
	check(t, j.DropDead(ofSink[0], ofSink[0]))
	if discarded, _ := j.Discarded("hook", 2); !discarded || j.DeadCount("hook") != 1 {
		t.Errorf("after a drop: discarded %v, %d letters", discarded, j.DeadCount("hook"))
	}
}

func TestAnUnsettledAskBecomesADeadLetter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		j := inMemory(t)
		ask := func(id string) uint64 {
			receipt, err := j.AppendAsked(message("slack", id, 0), "bot", time.Now().Add(time.Second))
			check(t, err)
			return receipt.Seq
		}
		check(t, j.Settle(ask("answered"), nil))
		ask("forgotten")
		time.Sleep(askLifetime + 2*time.Second)
		ask("cut off")
		if n := j.DeadCount("bot"); n != 1 {
			t.Errorf("%d letters while running, want 1", n)
		}
		check(t, j.Close())
		letters := open(t, j.opts).letters(t, DeadQuery{Sink: "bot"})
		if len(letters) != 2 || letters[0].Event.ID != "forgotten" || letters[1].Event.ID != "cut off" {
			t.Errorf("letters after a restart: %+v", letters)
		}
	})
}

func TestTheFolderIsPrivateAndForOneProcess(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	j := open(t, Options{Dir: dir})
	if info, err := os.Stat(dir); err != nil || info.Mode().Perm() != 0o700 {
		t.Errorf("the folder is %v, %v", info.Mode(), err)
	}
	if _, err := Open(Options{Dir: dir}); !errors.Is(err, ErrLocked) {
		t.Errorf("a second Open: %v", err)
	}
	check(t, j.db.Set([]byte{spaceFormat}, encoder{}.uint(formatVersion+1), pebble.Sync))
	check(t, j.Close())
	if _, err := j.Append(message("slack", "late", 0), time.Now().Add(time.Second)); !errors.Is(err, ErrClosed) {
		t.Errorf("Append after Close: %v", err)
	}
	if _, err := Open(Options{Dir: dir}); err == nil || !strings.Contains(err.Error(), "newer slackgate") {
		t.Errorf("a later format: %v", err)
	}
}
