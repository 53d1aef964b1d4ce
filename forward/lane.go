package forward

import (
	"container/heap"
	"strings"
	"time"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

// task is one message that a sink is owed.
type task struct {
	record *journal.Record
	// recordAt is the record's index in its page.
	recordAt int
	message  sink.Message
	place
	lane *lane
	// ticket is the task's place in line among all of the worker's.
	ticket uint64
	// feed is set while the task holds back that feed's cursor.
	feed *feed
	// parked is set while the task is on disk.
	parked  *journal.Parked
	outcome *sink.Outcome
}

func (t *task) parcel() journal.Parcel { return t.parcelOf(t.record, t.message) }

func (p place) parcelOf(r *journal.Record, m sink.Message) journal.Parcel {
	return journal.Parcel{Record: *r, Output: m.Event.ID, Index: p.index, Except: p.others}
}

// release lets the cursor pass the task.
func (t *task) release() {
	if t.feed != nil {
		t.feed.open--
		t.feed = nil
	}
}

// lane is the tasks that keep their order.
type lane struct {
	id    journal.Lane
	queue []*task
	// sending counts the tasks at the front of the queue that are in flight.
	sending int

	// parked means that the disk holds tasks behind those in the queue. None has
	// a number below from, and none arrived before oldest.
	parked bool
	from   uint64
	oldest time.Time

	// due is when the lane may try again.
	due time.Time
	streak

	// A lane that is not in flight waits in one line, at an index and by a rank.
	line  *line
	index int
	rank  uint64
}

// line is a heap of lanes, least rank first.
type line []*lane

func (q *line) Len() int           { return len(*q) }
func (q *line) Less(i, j int) bool { return (*q)[i].rank < (*q)[j].rank }

func (q *line) Swap(i, j int) {
	lanes := *q
	lanes[i], lanes[j] = lanes[j], lanes[i]
	lanes[i].index, lanes[j].index = i, j
}

func (q *line) Push(x any) {
	l := x.(*lane)
	l.line, l.index = q, len(*q)
	*q = append(*q, l)
}

func (q *line) Pop() any {
	lanes, last := *q, len(*q)-1
	l := lanes[last]
	lanes[last], *q, l.line = nil, lanes[:last], nil
	return l
}

func (q *line) first() *lane { return (*q)[0] }

// join puts a lane into a line, taking it out of the one that it was in.
func (l *lane) join(q *line, rank uint64) {
	if l.line == q {
		l.rank = rank
		heap.Fix(q, l.index)
		return
	}
	l.leave()
	l.rank = rank
	heap.Push(q, l)
}

func (l *lane) leave() {
	if l.line != nil {
		heap.Remove(l.line, l.index)
	}
}

// lanes is all of a worker's lanes that have work.
type lanes struct {
	all map[journal.Lane]*lane
	// fresh and suspects are ready to send; suspects failed the last time.
	// sleepers are not yet due.
	fresh, suspects, sleepers line
	tickets                   uint64
	// epoch lets sleepers be ranked by the monotonic clock, which never jumps.
	epoch time.Time
}

func (ls *lanes) lane(id journal.Lane) *lane {
	l := ls.all[id]
	if l == nil {
		if ls.all == nil {
			ls.all = map[journal.Lane]*lane{}
		}
		// A lane can outlive by far the page that its name points into.
		id.Name = strings.Clone(id.Name)
		l = &lane{id: id}
		ls.all[id] = l
	}
	return l
}

func (ls *lanes) ticket() uint64 {
	ls.tickets++
	return ls.tickets
}

// rankOf puts alerts before live events and those before replays, and within a
// class, what has waited longest.
func rankOf(l *lane, ticket uint64) uint64 { return uint64(l.id.Class)<<60 | ticket }

func (ls *lanes) nextDue() time.Time {
	if ls.sleepers.Len() == 0 {
		return time.Time{}
	}
	return ls.sleepers.first().due
}

func (w *worker) enqueue(t *task, class journal.Class) {
	l := w.lane(journal.Lane{Class: class, Name: t.message.Lane})
	t.lane, t.ticket = l, w.ticket()
	if l.parked {
		w.parkTask(t)
		return
	}
	if l.queue = append(l.queue, t); len(l.queue) == 1 {
		w.schedule(l)
	}
}

// schedule puts a lane where its state says that it belongs.
func (w *worker) schedule(l *lane) {
	switch {
	case l.sending > 0:
		l.leave()
	case len(l.queue) == 0 && !l.parked:
		l.leave()
		delete(w.all, l.id)
	case l.due.After(w.now):
		l.join(&w.sleepers, uint64(l.due.Sub(w.epoch)))
	case l.suspect:
		l.join(&w.suspects, rankOf(l, w.ticket()))
	case len(l.queue) > 0:
		l.join(&w.fresh, rankOf(l, l.queue[0].ticket))
	default:
		l.join(&w.fresh, rankOf(l, w.ticket()))
	}
}

func (w *worker) wakeLanes() {
	for w.sleepers.Len() > 0 && !w.nextDue().After(w.now) {
		w.schedule(w.sleepers.first())
	}
}
