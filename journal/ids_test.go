package journal

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

func TestRetriesAreKnownWhateverTheSweepIsDoing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Offline, the journal starts no sweep of its own.
		j := open(t, Options{FS: vfs.NewMem(), Offline: true})
		var ids []string
		// The ids of each call sort before the earlier ones, where a sweep has passed.
		store := func(count int) {
			batch := Batch{Source: "slack"}
			for range count {
				id := fmt.Sprint("Ev", 99999-len(ids))
				ids, batch.Events = append(ids, id), append(batch.Events, *message("slack", id, 0))
			}
			check(t, j.AppendBatch(t.Context(), batch))
		}
		retryAll := func(when string) {
			t.Helper()
			batch := Batch{Source: "slack"}
			for _, id := range ids {
				batch.Events = append(batch.Events, *message("slack", id, 0))
			}
			check(t, j.AppendBatch(t.Context(), batch))
			if stored := j.Head(); stored != uint64(len(ids)) {
				t.Fatalf("%s: %d events are stored for %d ids", when, stored, len(ids))
			}
		}
		// sweepOnePage leaves a sweep waiting for its second page, while time stands still.
		sweepOnePage := func(ctx context.Context) <-chan struct{} {
			done := make(chan struct{})
			go func() { j.sweepIDs(ctx); close(done) }()
			time.Sleep(1500 * time.Microsecond)
			return done
		}

		store(4500)
		retryAll("before any sweep")
		for _, sweep := range []string{"cancelled", "finished", "cancelled", "finished"} {
			ctx, cancel := context.WithCancel(t.Context())
			done := sweepOnePage(ctx)
			retryAll("during a sweep")
			store(10)
			if sweep == "cancelled" {
				cancel()
			}
			<-done
			cancel()
			retryAll("after a sweep that was " + sweep)
		}
	})
}
