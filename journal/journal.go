// Package journal keeps events on disk from before their ack until every sink
// has them. It is the only code that knows Pebble.
//
// Each source has a stream of its own, so that a sink reads only the sources
// routed to it and a bulk load delays no Slack event. What a sink is still owed
// is in its Ledger.
//
// A failed read, write or fsync ends the process: after one, nothing can be
// said about the files, and a restart recovers all that was acked.
package journal

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/slackgate/slackgate/internal/setting"
	"github.com/slackgate/slackgate/internal/wait"
)

const (
	// DefaultRetention is how long delivered events stay, for replays.
	DefaultRetention = 48 * time.Hour
	// DefaultMinFree leaves Pebble room to flush and compact.
	DefaultMinFree setting.Size = 256 << 20

	// formatVersion changes with the meaning of any key or value. A change
	// needs a migration, and a data folder of the old version in testdata.
	formatVersion = 2
)

// Options say where a journal lives and how much it keeps.
type Options struct {
	// Dir is the data folder. The journal takes the folder "journal" in it.
	Dir       string
	Retention time.Duration
	MinFree   setting.Size
	Log       *zap.Logger
	// Offline is for a command that opens the folder of a stopped server. It
	// may not know the server's retention, so it expires nothing.
	Offline bool
	// FS replaces the disk in tests.
	FS vfs.FS
}

// Journal is the store of one data folder. It is safe for concurrent use.
type Journal struct {
	opts Options
	log  *zap.Logger
	db   *pebble.DB
	lock *pebble.Lock

	// open is held for reading by callers that may outlive Close, because
	// Pebble panics when it is used after its own.
	open   sync.RWMutex
	closed bool
	stop   context.CancelFunc
	tasks  sync.WaitGroup

	queue    queue
	streams  streams
	copies   chunkCopies
	ids      knownIDs
	ledgers  ledgers
	dead     graveyard
	free     atomic.Int64
	unsynced atomic.Bool
	flushed  flushedTables
}

// Open opens the journal in a data folder, making both if need be.
func Open(opts Options) (*Journal, error) {
	opts.Retention = cmp.Or(opts.Retention, DefaultRetention)
	opts.MinFree = cmp.Or(opts.MinFree, DefaultMinFree)
	opts.FS = cmp.Or(opts.FS, vfs.Default)
	j := &Journal{opts: opts, log: cmp.Or(opts.Log, zap.NewNop()), flushed: make(flushedTables, 256)}
	if err := j.openStore(filepath.Join(opts.Dir, "journal")); err != nil {
		return nil, err
	}
	if err := j.checkFormat(); err != nil {
		_ = j.closeStore()
		return nil, err
	}
	j.loadStreams()
	j.loadRecentIDs()
	j.loadLedgers()
	j.countDead()
	j.abandonAsks(0)
	j.free.Store(math.MaxInt64)
	j.measureSpace()

	ctx, stop := context.WithCancel(context.Background())
	j.stop = stop
	j.queue.wake = newSignal()
	j.tasks.Go(j.commitLoop)
	j.tasks.Go(func() { j.fileLoop(ctx) })
	j.tasks.Go(func() { j.lowerLoop(ctx) })
	j.every(ctx, 100*time.Millisecond, j.measureSpace)
	j.every(ctx, 50*time.Millisecond, j.syncLedgers)
	if !opts.Offline {
		j.every(ctx, time.Second, func() { j.abandonAsks(askLifetime) })
		j.tasks.Go(func() { j.expireLoop(ctx) })
		j.tasks.Go(func() { j.sweepLoop(ctx) })
	}
	return j, nil
}

// checkFormat marks a new or older folder as ours. Format 2 only adds the lists
// of recent ids, which an older slackgate would overlook.
func (j *Journal) checkFormat() error {
	var version uint64
	if stored, ok := j.get(j.db, []byte{spaceFormat}); ok {
		version = (&decoder{stored}).uint()
	}
	if version > formatVersion {
		return fmt.Errorf("the data folder %s has format %d, and this slackgate reads up to format %d: run the newer slackgate that wrote it",
			j.opts.Dir, version, formatVersion)
	}
	if version < formatVersion {
		j.must(j.db.Set([]byte{spaceFormat}, encoder{}.uint(formatVersion), pebble.Sync))
	}
	return nil
}

func (j *Journal) every(ctx context.Context, period time.Duration, task func()) {
	j.tasks.Go(func() {
		for wait.For(ctx, period) == nil {
			task()
		}
	})
}

// use runs f unless the journal is closed, and keeps it open meanwhile.
func (j *Journal) use(f func()) error {
	j.open.RLock()
	defer j.open.RUnlock()
	if j.closed {
		return ErrClosed
	}
	f()
	return nil
}

// Close finishes the appends under way and releases the data folder. Ledgers
// must no longer be in use.
func (j *Journal) Close() error {
	j.open.Lock()
	defer j.open.Unlock()
	if j.closed {
		return nil
	}
	j.closed = true
	j.queue.close()
	j.stop()
	j.tasks.Wait()
	j.syncLedgers()
	return j.closeStore()
}

// signal wakes a task, which need not be waiting.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
