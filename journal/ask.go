package journal

import (
	"bytes"
	"time"

	"github.com/cockroachdb/pebble/v2"
)

// askLifetime is well past the three seconds that Slack waits for an answer.
const askLifetime = 10 * time.Second

func askKey(seq uint64) []byte { return numbered(key(spaceAsks), seq) }

// Settle ends what AppendAsked began: with a dead letter, or with nil if the
// sink answered.
func (j *Journal) Settle(seq uint64, letter *DeadLetter) error {
	return j.use(func() { j.settle(seq, letter) })
}

func (j *Journal) settle(seq uint64, letter *DeadLetter) {
	var change deadChange
	if letter != nil {
		change.add = []*DeadLetter{letter}
	}
	batch := j.db.NewIndexedBatch()
	j.must(batch.Delete(askKey(seq), nil))
	j.changeDead(batch, change, func() { j.commit(batch, pebble.NoSync) })
}

// abandonAsks makes dead letters of the requests that nobody will settle,
// because the process ended or their append outlasted its deadline.
func (j *Journal) abandonAsks(olderThan time.Duration) {
	for k, value := range j.under([]byte{spaceAsks}) {
		d := decoder{bytes.Clone(value)}
		letter := &DeadLetter{Cause: "no answer was recorded", Detail: "The request was stored, and the app may or may not have run it."}
		letter.Source, letter.Seq = d.string(), keyNumber(k)
		d.record(&letter.Record)
		letter.Sink, letter.Output = letter.AskedSink, letter.Event.ID
		if olderThan == 0 || time.Since(letter.Event.Time) > olderThan {
			j.settle(letter.Seq, letter)
		}
	}
}
