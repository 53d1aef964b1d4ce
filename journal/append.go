package journal

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/internal/wait"
)

const (
	// maxQueued bounds the memory that piles up behind a stalled disk.
	maxQueued = 32 << 20
	// longestGiveWay keeps searches and replays going when the disk is slow.
	longestGiveWay = 10 * time.Millisecond
	// quickWait is how long a group's appends share one timer. Only if the commit
	// takes longer does each need its own.
	quickWait = 100 * time.Millisecond
)

// queue collects appends while the commit before them is being written.
type queue struct {
	mu   sync.Mutex
	next *group
	// acks is closed once the latest group with a request of Slack's is on disk.
	acks   chan struct{}
	closed bool
	wake   chan struct{}
}

// group is the appends that share one fsync.
type group struct {
	*staging
	// batches have had their events staged; the rest of them is still to write.
	batches  []Batch
	receipts []Receipt
	done     chan struct{}
	// quick ends after done, or after quickWait.
	quick        context.Context
	endQuickWait context.CancelFunc
}

// await reports whether the group is on disk by the deadline.
func (g *group) await(deadline time.Time) bool {
	if quickEnd, _ := g.quick.Deadline(); quickEnd.Before(deadline) {
		if <-g.quick.Done(); errors.Is(g.quick.Err(), context.Canceled) {
			return true
		}
	}
	select {
	case <-g.done:
		return true
	case <-time.After(time.Until(deadline)):
		return false
	}
}

// staging holds encoded events, so that callers may reuse their memory at once.
// It passes from one group to a later one.
type staging struct {
	buf    encoder
	events []staged
}

var stagings = sync.Pool{New: func() any { return new(staging) }}

func (s *staging) recycle() {
	s.buf, s.events = s.buf[:0], s.events[:0]
	stagings.Put(s)
}

// staged locates one event in a staging buffer: the key of its id or its stem,
// then its record.
type staged struct {
	source             string
	start, record, end int
	time               time.Time
	asked, stemmed     bool
	// receipt is an index into the group's receipts, or -1 if none is wanted.
	receipt int
}

func (s *staging) add(source string, e *event.Event, askedSink string, receipt int) {
	entry := staged{source: source, start: len(s.buf), time: e.Time, asked: askedSink != "", receipt: receipt}
	if entry.stemmed = e.Stem != ""; entry.stemmed {
		s.buf = appendStemKey(s.buf, e.Stem)
	} else {
		s.buf = appendKey(s.buf, spaceIDs, e.ID, source, e.Origin)
	}
	entry.record = len(s.buf)
	s.buf = s.buf.record(e, askedSink)
	entry.end = len(s.buf)
	s.events = append(s.events, entry)
}

// join lets add put its writes into the group that is committed next.
func (q *queue) join(add func(*group)) (*group, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if err := q.refusalLocked(); err != nil {
		return nil, err
	}
	if q.next == nil {
		q.next = &group{staging: stagings.Get().(*staging), done: make(chan struct{})}
		q.next.quick, q.next.endQuickWait = context.WithTimeout(context.Background(), quickWait)
		q.wake <- struct{}{}
	}
	add(q.next)
	return q.next, nil
}

func (q *queue) refusal() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.refusalLocked()
}

func (q *queue) refusalLocked() error {
	switch {
	case q.closed:
		return ErrClosed
	case q.next != nil && len(q.next.buf) > maxQueued:
		return ErrSlow
	}
	return nil
}

func (q *queue) take() *group {
	q.mu.Lock()
	defer q.mu.Unlock()
	g := q.next
	q.next = nil
	return g
}

func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	close(q.wake)
}

// Append stores an event and returns once it, or an earlier copy with the same
// id, is on disk. It keeps nothing of e.
func (j *Journal) Append(e *event.Event, deadline time.Time) (Receipt, error) {
	return j.AppendAsked(e, "", deadline)
}

// AppendAsked is Append for a request that the caller sends to one sink itself.
// Unless Settle follows, it becomes a dead letter of that sink.
func (j *Journal) AppendAsked(e *event.Event, sink string, deadline time.Time) (Receipt, error) {
	if j.Space().Level == Full {
		return Receipt{}, ErrFull
	}
	var mine int
	g, err := j.queue.join(func(g *group) {
		mine, j.queue.acks = len(g.receipts), g.done
		g.receipts = append(g.receipts, Receipt{})
		g.add(e.Source, e, sink, mine)
	})
	if err != nil {
		return Receipt{}, err
	}
	if !g.await(deadline) {
		return Receipt{}, ErrSlow
	}
	return g.receipts[mine], nil
}

// GiveWay waits for the acks that are under way. Work that nobody is waiting
// for calls it between its steps, and so takes only the time that Slack leaves.
func (j *Journal) GiveWay() {
	j.queue.mu.Lock()
	acks := j.queue.acks
	j.queue.mu.Unlock()
	if acks != nil {
		select {
		case <-acks:
		case <-time.After(longestGiveWay):
		}
	}
}

// AppendBatch stores what a source has read, together with its read position,
// and returns once that is on disk. It waits for as long as the disk is full.
// After an error nothing is stored.
func (j *Journal) AppendBatch(ctx context.Context, batch Batch) error {
	for {
		if j.Space().Level != Full {
			g, err := j.queue.join(func(g *group) {
				for i := range batch.Events {
					g.add(batch.Source, &batch.Events[i], "", -1)
				}
				g.batches = append(g.batches, batch)
			})
			if err == nil {
				<-g.done
			}
			if !errors.Is(err, ErrSlow) {
				return err
			}
		}
		if err := wait.For(ctx, roomPoll); err != nil {
			return err
		}
	}
}

// Bookmarks returns the read positions that a source has saved.
func (j *Journal) Bookmarks(source string) (map[string][]byte, error) {
	bookmarks := map[string][]byte{}
	prefix := key(spaceBookmarks, source)
	return bookmarks, j.use(func() {
		for k, value := range j.under(prefix) {
			bookmarks[string(k[len(prefix):])] = append([]byte{}, value...)
		}
	})
}
