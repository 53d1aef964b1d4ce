// Package forward moves events from the journal to the sinks. Order, batches,
// backoff, breakers and dead letters are written here, once for all of them.
//
// Each sink has a worker. Its feeds read ahead in the journal and turn events
// into tasks, which queue in lanes, one for each key. A lane sends in order and
// has one attempt in flight at most. A lane that cannot go on is parked on disk,
// which lets the cursor pass it and the other lanes flow.
package forward

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/journal"
)

// Options is what a Forwarder works with.
type Options struct {
	Journal      *journal.Journal
	Destinations []*Destination
	// Sources names all that are in the config, and the built-in alerts.
	Sources []string
	Log     *zap.Logger
	// Offline is for a command that opens the folder of a stopped server.
	// Nothing is delivered, and since the command's config may not be the
	// server's, no sink is taken for new or removed.
	Offline bool
}

// Forwarder runs the workers of all sinks. It is safe for concurrent use.
type Forwarder struct {
	journal *journal.Journal
	workers map[string]*worker
	// cancelSends cuts off the attempts in flight.
	cancelSends context.CancelFunc
	stop        chan struct{}
	stopOnce    sync.Once
	running     sync.WaitGroup
}

// New saves where new sinks begin, and starts to deliver. It must be called
// before any source starts, so that a new sink misses nothing.
func New(opts Options) (*Forwarder, error) {
	opts.Log = cmp.Or(opts.Log, zap.NewNop())
	destinations := map[string]*Destination{}
	for name := range opts.Journal.Sinks() {
		destinations[name] = nil
	}
	for _, d := range opts.Destinations {
		if destinations[d.Name] != nil {
			return nil, fmt.Errorf("two sinks are named %q", d.Name)
		}
		destinations[d.Name] = d
	}

	sends, cancelSends := context.WithCancel(context.Background())
	f := &Forwarder{journal: opts.Journal, workers: map[string]*worker{}, cancelSends: cancelSends, stop: make(chan struct{})}
	for name, d := range destinations {
		w := newWorker(name, d, opts)
		if !opts.Offline {
			w.enrol()
		}
		f.workers[name] = w
		// The worker's goroutine takes the lock over, so that nobody sees the
		// worker before it has its lanes back.
		w.mu.Lock()
		f.running.Go(func() { w.run(sends, f.stop) })
	}
	return f, nil
}

// Stop lets the attempts in flight finish, cutting them off when ctx ends. It
// then saves the cursors, so that a restart repeats nothing, and closes the sinks.
func (f *Forwarder) Stop(ctx context.Context) {
	f.stopOnce.Do(func() { close(f.stop) })
	defer f.cancelSends()
	defer context.AfterFunc(ctx, f.cancelSends)()
	f.running.Wait()
}

// Drain waits until no sink that could deliver has a backlog, or ctx ends. It
// returns what is left for the sinks in the config.
func (f *Forwarder) Drain(ctx context.Context) (left uint64) {
	for {
		var paused, moving uint64
		for _, s := range f.Status() {
			switch {
			case s.Removed:
			case s.Paused:
				paused += s.Backlog
			default:
				moving += s.Backlog
			}
		}
		if moving == 0 || ctx.Err() != nil {
			return paused + moving
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (f *Forwarder) sorted() []*worker {
	return slices.SortedFunc(maps.Values(f.workers), func(a, b *worker) int { return cmp.Compare(a.name, b.name) })
}

func (f *Forwarder) worker(name string) (*worker, error) {
	if w, ok := f.workers[name]; ok {
		return w, nil
	}
	return nil, fmt.Errorf("%w %q: the sinks are %s", ErrUnknownSink, name, strings.Join(slices.Sorted(maps.Keys(f.workers)), ", "))
}
