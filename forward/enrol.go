package forward

import (
	"slices"

	"go.uber.org/zap"

	"github.com/slackgate/slackgate/journal"
)

// enrol brings the sink's saved cursors in line with the config.
func (w *worker) enrol() {
	state := &w.ledger.State
	state.Removed = w.dest == nil
	var routed []string
	if w.dest != nil {
		routed = w.dest.Plan.Sources()
	}
	for source, cursor := range state.Cursors {
		if !slices.Contains(routed, source) {
			w.leave(source, cursor)
		}
	}
	for _, source := range routed {
		if cursor := state.Cursors[source]; !cursor.Live() {
			w.join(source, cursor)
		}
	}
	w.openFeeds()
	w.enrolled = true
	w.sync()
	if backlog := w.backlog(); state.Removed && backlog > 0 {
		w.log.Warn("a sink left the config and keeps its backlog: hand it over with `slackgate replay NEW --from "+
			w.name+"`, or discard it with `slackgate skip "+w.name+"`", zap.Uint64("backlog", backlog))
	}
}

// join lets the sink take a source from now on, after what it is still owed.
func (w *worker) join(source string, owed journal.Cursor) {
	state, end := &w.ledger.State, w.journal.End(source)
	if len(owed) == 0 {
		state.Joined[source] = w.journal.Head()
	} else {
		// What came while the sink was away must not seem to have been delivered.
		w.markDiscarded(source, journal.Cursor{{From: *owed[len(owed)-1].To}}.Until(end))
	}
	state.Cursors[source] = append(slices.Clip(owed), journal.Span{From: end})
}

// leave ends the sink's cursor on a source that no longer leads to it.
func (w *worker) leave(source string, cursor journal.Cursor) {
	cursors, end := w.ledger.State.Cursors, w.journal.End(source)
	waiting, _ := cursor.Remaining(end)
	switch {
	case waiting == 0:
		delete(cursors, source)
	case w.dest == nil || !w.knows(source):
		cursors[source] = cursor.Until(end)
	default:
		// Routes apply to the backlog, and none wants these any more.
		delete(cursors, source)
		w.log.Warn("no route leads from this source to this sink any more, so its waiting events are passed over; `slackgate replay` can still send them",
			zap.String("source", source), zap.Uint64("events", waiting))
	}
}

// knows reports whether a source is in the config.
func (w *worker) knows(source string) bool { return slices.Contains(w.sources, source) }

// sync saves the ledger and waits for the disk. A removed sink is forgotten
// once nothing is left of it.
func (w *worker) sync() {
	w.recordCursors()
	w.ledger.Sync()
	if w.ledger.State.Removed && w.backlog() == 0 && w.journal.DeadCount(w.name) == 0 {
		w.ledger.Delete()
		w.enrolled = false
	}
}
