package forward

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/journal"
)

const (
	pageBytes = 256 << 10
	// recordOverhead is about what a record and its task take besides their bytes.
	recordOverhead = 400
	// patience is how long a slow lane may keep a full window from moving.
	patience = time.Second
	// replayYieldsAt is the number of parked parcels at which replays wait. One
	// that raced ahead into a paced lane would show no progress and resist a cancel.
	replayYieldsAt = 1000
)

// windowBytes is how far one feed reads ahead, so that many sinks share the
// memory that a few would use.
func windowBytes(sinks int) int { return min(max(16<<20/max(sinks, 1), pageBytes), 6<<20) }

// feed reads one source's stream for a sink, live or for a replay.
type feed struct {
	source string
	class  journal.Class
	replay *replay
	// owed is the cursor. The window holds what lies between it and unread.
	owed, unread journal.Cursor
	window       []*page
	bytes        int
	// open counts the window's tasks that are neither finished nor parked.
	open int
}

// page is a run of records that were read together, and the tasks made of them.
type page struct {
	records []journal.Record
	tasks   []task
	// passed counts the tasks that the cursor has moved over.
	passed int
	end    journal.Position
	bytes  int
	readAt time.Time
}

func (w *worker) openFeeds() {
	w.feeds = nil
	for source, cursor := range w.ledger.State.Cursors {
		f := &feed{source: source, class: journal.Live, owed: cursor, unread: cursor}
		if source == event.AlertSource {
			f.class = journal.Alert
		}
		w.feeds = append(w.feeds, f)
	}
	for _, saved := range w.ledger.State.Replays {
		w.openReplay(saved)
	}
}

// read takes a page from each feed that has room, and reports whether any had one.
func (w *worker) read() (more bool) {
	for _, f := range w.feeds {
		if !w.full(f) && w.mayRead(f) {
			more = w.readPage(f) || more
			w.now = time.Now()
		}
	}
	return more
}

// behind reports whether a feed of this class, or a more urgent one, could read on at once.
func (w *worker) behind(class journal.Class) bool {
	return slices.ContainsFunc(w.feeds, func(f *feed) bool {
		_, unread := f.unread.Remaining(w.journal.End(f.source))
		return f.class <= class && unread >= pageBytes && w.mayRead(f)
	})
}

// full leaves room for one message per sender, however large.
func (w *worker) full(f *feed) bool {
	return f.bytes >= w.windowBytes && (len(f.window) > w.traits.Concurrency || f.open > w.traits.Concurrency)
}

// mayRead lets the cursor wait while the sink is down, rather than park every
// event. It reads on only to find a lane to probe with that has not failed yet.
func (w *worker) mayRead(f *feed) bool {
	if f.replay != nil && w.parkedCount() > replayYieldsAt {
		return false
	}
	return w.breakerClosed() || f.class == journal.Alert || w.fresh.Len() == 0 && (!w.unreachable || len(w.all) == 0)
}

// peek returns the feed's next unread records, and where they end.
func (w *worker) peek(f *feed, maxBytes int) (records []journal.Record, end journal.Position, ok bool) {
	if len(f.unread) == 0 {
		return nil, end, false
	}
	span := f.unread[0]
	if end = span.End(w.journal.End(f.source)); span.From.Seq >= end.Seq {
		return nil, end, false
	}
	// There are none if retention took them before a replay came to them.
	records, err := w.journal.Read(f.source, span.From.Seq, end.Seq, maxBytes)
	if len(records) > 0 {
		end = records[len(records)-1].Position()
	}
	return records, end, err == nil
}

func (w *worker) readPage(f *feed) bool {
	records, end, ok := w.peek(f, pageBytes)
	if !ok {
		return false
	}
	p := &page{records: records, tasks: make([]task, 0, len(records)), end: end, readAt: w.now}
	for i := range records {
		r := &records[i]
		for _, ready := range w.take(f, r) {
			// What failed is buried by now, so its task is finished from the start.
			t := task{record: r, recordAt: i}
			if ready.Err == nil {
				t.message, t.place, t.feed = ready.Message, ready.place, f
				if t.message.Event != &r.Event {
					p.bytes += len(t.message.Event.JSON) + recordOverhead
				}
			}
			p.tasks = append(p.tasks, t)
		}
		if p.bytes > w.windowBytes || time.Since(w.now) > turnLimit {
			p.end = r.Position()
			break
		}
	}
	// A page that ends early still keeps all its records in memory.
	for i := range records {
		p.bytes += records[i].Size() + recordOverhead
	}
	f.unread = f.unread.Past(p.end)
	f.window = append(f.window, p)
	f.bytes += p.bytes
	for i := range p.tasks {
		if t := &p.tasks[i]; t.feed != nil {
			f.open++
			w.enqueue(t, f.class)
		}
	}
	return true
}

// take prepares a record that a feed has read, and buries what fails.
func (w *worker) take(f *feed, r *journal.Record) []Prepared {
	if f.replay == nil && r.AskedSink == w.name || f.replay != nil && !w.admit(f.replay, r) {
		return nil
	}
	results := w.prepare(r, true)
	if len(results) == 0 {
		w.trace("filtered", r, "")
	}
	w.buryFailures(journal.Parcel{Record: *r}, results)
	return results
}

// advance moves each cursor up to its first open task.
func (w *worker) advance() {
	for _, f := range w.feeds {
		for len(f.window) > 0 && w.pass(f, f.window[0]) {
			f.bytes -= f.window[0].bytes
			f.window[0] = nil
			f.window = f.window[1:]
		}
	}
	w.retireReplays()
}

// pass moves the cursor into a page, and reports whether it came out at its end.
func (w *worker) pass(f *feed, p *page) (whole bool) {
	before := p.passed
	// It passes all the tasks of a record, or none.
	for i := p.passed; i < len(p.tasks) && p.tasks[i].feed == nil; i++ {
		if i+1 == len(p.tasks) || p.tasks[i+1].recordAt != p.tasks[i].recordAt {
			if p.passed = i + 1; f.replay != nil {
				f.replay.Matched++
			}
		}
	}
	to := p.end
	if whole = p.passed == len(p.tasks); !whole {
		if p.passed == before {
			return false
		}
		to = p.records[p.tasks[p.passed].recordAt-1].Position()
	}
	f.owed, w.unsaved = f.owed.Past(to), true
	return whole
}

// recordCursors puts the cursors into the ledger, which the caller commits.
func (w *worker) recordCursors() {
	state := &w.ledger.State
	for _, f := range w.feeds {
		switch {
		case f.replay != nil:
			f.replay.Cursors[f.source] = f.owed
		case len(f.owed) == 0:
			delete(state.Cursors, f.source)
		default:
			state.Cursors[f.source] = f.owed
		}
	}
	state.Replays = nil
	for _, r := range w.replays() {
		state.Replays = append(state.Replays, r.Replay)
	}
	w.unsaved, w.savedAt = false, w.now
}

// relieveWindows parks the slow lanes that keep a window full while a sender
// has nothing to do, since behind them there may be events that could go.
func (w *worker) relieveWindows() (relieved bool) {
	if !w.breakerClosed() || w.held() || w.inFlight == w.traits.Concurrency || w.nextLine() != nil {
		return false
	}
	for _, f := range w.feeds {
		if f.replay == nil && w.full(f) && w.now.Sub(f.window[0].readAt) > patience {
			for i := range f.window[0].tasks {
				if t := &f.window[0].tasks[i]; t.feed != nil {
					w.park(t.lane)
					w.schedule(t.lane)
					relieved = true
				}
			}
		}
	}
	return relieved
}

func (w *worker) finishedOutOfOrder() bool {
	for _, f := range w.feeds {
		for _, p := range f.window {
			if slices.ContainsFunc(p.tasks[p.passed:], func(t task) bool { return t.feed == nil }) {
				return true
			}
		}
	}
	return false
}

// trace logs one event's fate, for a person who watches the terminal.
func (w *worker) trace(fate string, r *journal.Record, cause string) {
	line := w.log.Check(zap.DebugLevel, fate)
	if line == nil {
		return
	}
	fields := []zap.Field{zap.String("source", r.Source), zap.String("id", r.ID)}
	if r.Kind != event.Data {
		// Only of Slack's requests do we know that type and key say nothing private.
		fields = append(fields, zap.String("type", r.Type), zap.String("channel", event.MetaOf(&r.Event).Channel))
	}
	if cause != "" {
		fields = append(fields, zap.String("cause", cause))
	}
	line.Write(fields...)
}
