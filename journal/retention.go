package journal

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/slackgate/slackgate/internal/wait"
)

func (j *Journal) expireLoop(ctx context.Context) {
	eventsEvery := min(j.opts.Retention/4, time.Minute)
	lastEvents := time.Now()
	for wait.For(ctx, time.Second) == nil {
		now := time.Now()
		switch {
		case j.Space().Level >= Low:
			j.expireEvents(ctx, now, true)
		case now.Sub(lastEvents) >= eventsEvery:
			j.expireEvents(ctx, now.Add(-j.opts.Retention), false)
			lastEvents = now
		}
	}
}

// expireEvents deletes the events from before cutoff that no sink or replay has
// yet to pass. Parcels and dead letters hold their own copies.
func (j *Journal) expireEvents(ctx context.Context, cutoff time.Time, hurry bool) {
	for _, source := range j.streams.names() {
		limit := j.seek(source, cutoff).Seq
		var from uint64
		for _, span := range j.owed(source) {
			j.deleteChunks(ctx, source, from, min(span.From.Seq, limit), hurry)
			if span.To == nil {
				from = limit
				break
			}
			// The span may end inside a chunk, which then stays whole.
			_, last, _ := j.chunkFrom(source, span.To.Seq)
			from = max(from, last, span.To.Seq)
		}
		j.deleteChunks(ctx, source, from, limit, hurry)
	}
}

// owed returns the spans of a source that anyone has yet to pass, by their start.
func (j *Journal) owed(source string) (spans []Span) {
	for _, state := range j.Sinks() {
		spans = append(spans, state.Ahead(source)...)
	}
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.From.Seq, b.From.Seq) })
	return spans
}

// deleteChunks deletes the chunks that end in (after, until]. It follows the
// cursors' commits in the log, so no crash can undo those and keep this.
func (j *Journal) deleteChunks(ctx context.Context, source string, after, until uint64, hurry bool) {
	if _, first, ok := j.chunkFrom(source, after+1); !ok || first > until {
		return
	}
	lower, upper := chunkKey(source, after+1), chunkKey(source, until+1)
	j.must(j.db.DeleteRange(lower, upper, pebble.Sync))
	if hurry {
		// If this fails for lack of space, Pebble's own compactions try again.
		_ = j.db.Compact(ctx, lower, upper, false)
	}
}
