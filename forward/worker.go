package forward

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

const (
	// tick is how often a worker with unfinished business looks at the clock.
	tick = 100 * time.Millisecond
	// turnLimit is how long one feed, or the loading of parked lanes, may run slow
	// scripts before the others, commands and results get their turn.
	turnLimit = 20 * time.Millisecond
	// saveEvery bounds how many single deliveries a crash repeats.
	saveEvery = 20 * time.Millisecond
)

// worker delivers to one sink. One goroutine makes all its decisions, and holds
// mu except while it waits; others take mu only to look.
type worker struct {
	name string
	// dest is nil for a sink that is known only from the data folder.
	dest    *Destination
	traits  sink.Traits
	sources []string
	journal *journal.Journal
	log     *zap.Logger
	offline bool

	commands chan func()
	results  chan *attempt
	done     chan struct{}

	paused                            atomic.Bool
	delivered, retries, dropped, died atomic.Uint64

	mu     sync.Mutex
	ledger *journal.Ledger
	// enrolled is set while the data folder knows the sink.
	enrolled bool
	stopping bool
	now      time.Time
	savedAt  time.Time
	// unsaved is set when a cursor has moved since savedAt.
	unsaved bool

	feeds       []*feed
	windowBytes int
	preparer    *preparer
	prepared    []Prepared
	replayed    []ReplayStatus
	shedAt      time.Time

	lanes
	dispatcher
	health
	deadLog, failLog, dropLog rate.Sometimes
}

func newWorker(name string, dest *Destination, opts Options) *worker {
	w := &worker{
		name: name, dest: dest, sources: opts.Sources, journal: opts.Journal, offline: opts.Offline,
		log:      opts.Log.With(zap.String("sink", name)),
		ledger:   opts.Journal.Ledger(name),
		commands: make(chan func()), done: make(chan struct{}),
		windowBytes: windowBytes(len(opts.Destinations)),
		deadLog:     rate.Sometimes{First: 10, Interval: 10 * time.Second},
		failLog:     rate.Sometimes{First: 1, Interval: 10 * time.Second},
		dropLog:     rate.Sometimes{First: 1, Interval: time.Minute},
	}
	if dest != nil {
		w.traits, w.preparer = dest.Sink.Traits(), dest.preparer()
	}
	w.traits.Concurrency, w.traits.BatchSize = max(w.traits.Concurrency, 1), max(w.traits.BatchSize, 1)
	w.results = make(chan *attempt, w.traits.Concurrency)
	w.breaker = w.newBreaker()
	_, w.enrolled = opts.Journal.Sinks()[name]
	w.paused.Store(w.ledger.State.Paused)
	w.openFeeds()
	return w
}

// run is entered with mu held.
func (w *worker) run(sends context.Context, stop <-chan struct{}) {
	defer close(w.done)
	defer w.mu.Unlock()
	stopSenders := w.startSenders(sends)
	w.now = time.Now()
	w.epoch = w.now
	w.restoreLanes()
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for !w.stopping {
		changed := w.journal.Changed()
		if pause, ok := w.turn(); ok {
			timer.Reset(pause)
		} else {
			timer.Stop()
		}
		if w.resting() || !w.active() {
			changed = nil
		}
		w.wait(changed, timer.C, stop)
	}

	w.awaitAttempts()
	stopSenders()
	if w.finishedOutOfOrder() {
		// The cursor cannot say which of the events ahead of it are done.
		w.parkAll()
	}
	if w.unsaved || w.ledger.Dirty() {
		w.sync()
	}
	if w.dest != nil {
		if err := w.dest.Sink.Close(); err != nil {
			w.log.Warn("the sink did not close cleanly", zap.Error(err))
		}
	}
}

func (w *worker) active() bool { return w.dest != nil && !w.offline && !w.paused.Load() }

// turn does what can be done now, and says when to come back if nothing happens.
func (w *worker) turn() (pause time.Duration, ok bool) {
	w.now = time.Now()
	w.wakeLanes()
	w.advance()
	w.enforceMaxBacklog()
	var more bool
	if w.active() && !w.resting() {
		more = w.read()
		more = w.dispatch() || more
		more = w.relieveWindows() || more
		w.advance()
	}
	w.save()

	if more {
		w.giveWay()
		return 0, true
	}
	pause = tick
	for _, due := range [...]time.Time{w.restUntil, w.holdUntil, w.nextDue()} {
		if due.After(w.now) {
			pause = min(pause, due.Sub(w.now))
		}
	}
	return pause, w.unsaved || w.resting() || w.active() && len(w.all) > 0 || w.maxBacklog() > 0
}

// giveWay lets acks come first. A backlog has to catch up with them, so only a
// replay waits until they are done.
func (w *worker) giveWay() {
	onlyReplaying := len(w.replays()) > 0 && !w.behind(journal.Live)
	w.mu.Unlock()
	defer w.mu.Lock()
	if runtime.Gosched(); onlyReplaying {
		w.journal.GiveWay()
	}
}

func (w *worker) wait(changed <-chan struct{}, timer <-chan time.Time, stop <-chan struct{}) {
	var command func()
	var result *attempt
	w.mu.Unlock()
	select {
	case result = <-w.results:
	case command = <-w.commands:
	case <-stop:
		command = func() { w.stopping = true }
	case <-changed:
	case <-timer:
	}
	w.mu.Lock()
	w.now = time.Now()
	if command != nil {
		command()
	}
	if result != nil {
		w.settle(result)
	}
	for len(w.results) > 0 {
		w.settle(<-w.results)
	}
}

// awaitAttempts returns once nothing is in flight.
func (w *worker) awaitAttempts() {
	for w.inFlight > 0 {
		w.mu.Unlock()
		result := <-w.results
		w.mu.Lock()
		w.now = time.Now()
		w.settle(result)
	}
	w.advance()
}

func (w *worker) save() {
	due := w.traits.BatchSize > 1 || w.now.Sub(w.savedAt) >= saveEvery
	if w.unsaved && due || w.ledger.Dirty() {
		w.commit()
	}
}

func (w *worker) commit() {
	w.recordCursors()
	w.ledger.Commit()
}
