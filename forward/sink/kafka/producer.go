package kafka

import (
	"context"
	"slices"
	"sync"
	"time"

	kafkago "github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/compress"
	"github.com/segmentio/kafka-go/protocol"
	"github.com/segmentio/kafka-go/protocol/produce"
	"github.com/segmentio/kafka-go/protocol/rawproduce"

	"github.com/slackgate/slackgate/forward/sink"
)

const (
	batchSize = 2048
	// maxSetSize is just under a broker's default message.max.bytes.
	maxSetSize = 1_000_000
	// recordOverhead is about what a record's key and headers take.
	recordOverhead = 240
)

// producer does without kafka-go's Writer, which carries on past a failed
// batch and so reorders a key's records.
type producer struct {
	renderer
	target      string
	compression compress.Compression

	mu      sync.Mutex // One Send at a time keeps one request in flight per partition.
	cluster *cluster
	turn    int // picks the partition for a batch's records that have no key
}

// queue is what a batch holds for one partition, and has not settled yet.
type queue struct {
	topic     string
	partition int32
	pending   []int // indexes into the batch
	size      int   // about how many bytes they took at first
	limit     int   // bytes to send at once
	inFlight  *recordSet
}

// delivery is one call of Send.
type delivery struct {
	*producer
	batch    []sink.Message
	outcomes []sink.Outcome
}

func (p *producer) Traits() sink.Traits {
	return sink.Traits{Target: p.target, Concurrency: 1, BatchSize: batchSize}
}

func (p *producer) Send(ctx context.Context, batch []sink.Message, outcomes []sink.Outcome) {
	p.mu.Lock()
	defer p.mu.Unlock()
	topics, err := p.cluster.locate(ctx, topicNames(batch))
	if err != nil {
		p.cluster.forget()
		sink.SetAll(outcomes, unreachable(err))
		return
	}
	p.turn++
	d := delivery{p, batch, outcomes}
	var brokers sync.WaitGroup
	for _, queues := range d.queuesByLeader(topics) {
		brokers.Go(func() { d.drain(ctx, queues) })
	}
	brokers.Wait()
}

func topicNames(batch []sink.Message) []string {
	var names []string
	for i := range batch {
		if at, found := slices.BinarySearch(names, batch[i].To); !found {
			names = slices.Insert(names, at, batch[i].To)
		}
	}
	return names
}

// queuesByLeader sorts the batch by partition, and settles what has nowhere to go.
func (d delivery) queuesByLeader(topics map[string]*topic) map[int32][]*queue {
	type place struct {
		*topic
		partition int
	}
	var (
		queues   = map[place]*queue{}
		byLeader = map[int32][]*queue{}
		key      []byte
	)
	for i := range d.batch {
		m := &d.batch[i]
		t := topics[m.To]
		if t.err != nil {
			d.outcomes[i] = refused(t.err, m.To)
			continue
		}
		key = append(key[:0], partitionKey(m)...)
		at := place{t, t.partitionFor(key, d.turn)}
		leader := t.leaders[at.partition]
		if leader == noLeader {
			d.outcomes[i] = refused(kafkago.LeaderNotAvailable, m.To)
			d.cluster.doubt()
			continue
		}
		q := queues[at]
		if q == nil {
			q = &queue{topic: m.To, partition: int32(at.partition), limit: maxSetSize}
			queues[at] = q
			byLeader[leader] = append(byLeader[leader], q)
		}
		q.pending, q.size = append(q.pending, i), q.size+len(m.Body)+recordOverhead
	}
	return byLeader
}

// drain sends one broker its queues. Each request carries the next records of all of them.
func (d delivery) drain(ctx context.Context, queues []*queue) {
	for len(queues) > 0 {
		response, err := d.cluster.produce(ctx, d.nextRequest(queues))
		if err != nil {
			d.cluster.forget()
			outcome := unreachable(err)
			if queues[0].inFlight.sent.Load() {
				outcome = unanswered(err)
			}
			// The record sets are not reused: kafka-go may still be reading them.
			for _, q := range queues {
				d.settle(q, len(q.pending), outcome)
			}
			return
		}
		var pause time.Duration
		for _, q := range queues {
			if err := resultFor(response, q); d.cluster.tooEarly(err) {
				pause = settlePause
			} else {
				d.apply(q, err)
			}
			recordSets.Put(q.inFlight)
		}
		time.Sleep(pause)
		queues = slices.DeleteFunc(queues, func(q *queue) bool { return len(q.pending) == 0 })
	}
}

func (d delivery) nextRequest(queues []*queue) []rawproduce.RequestTopic {
	var topics []rawproduce.RequestTopic
	now := time.Now()
	for _, q := range queues {
		q.inFlight = newRecordSet(min(q.size, q.limit))
		for _, i := range q.pending {
			if !q.inFlight.add(&d.batch[i], q.limit) {
				break
			}
		}
		q.inFlight.seal(d.compression, now)

		at := slices.IndexFunc(topics, func(t rawproduce.RequestTopic) bool { return t.Topic == q.topic })
		if at < 0 {
			at, topics = len(topics), append(topics, rawproduce.RequestTopic{Topic: q.topic})
		}
		topics[at].Partitions = append(topics[at].Partitions, rawproduce.RequestPartition{
			Partition: q.partition,
			RecordSet: protocol.RawRecordSet{Reader: q.inFlight},
		})
	}
	return topics
}

func resultFor(response *produce.Response, q *queue) error {
	for _, t := range response.Topics {
		if t.Topic != q.topic {
			continue
		}
		for _, p := range t.Partitions {
			if p.Partition == q.partition {
				return brokerError(p.ErrorCode, p.ErrorMessage)
			}
		}
	}
	return kafkago.Unknown
}

// apply acts on the broker's answer to the records in flight.
func (d delivery) apply(q *queue, err error) {
	if err == nil {
		d.settle(q, q.inFlight.count, sink.Outcome{Status: sink.Delivered})
		q.limit = min(2*q.limit, maxSetSize)
		return
	}
	switch outcome := refused(err, q.topic); {
	case outcome.Status != sink.Rejected:
		// What is behind must not overtake. The partition may have moved.
		d.settle(q, len(q.pending), outcome)
		d.cluster.doubt()
	case q.inFlight.count > 1:
		// The broker refuses a set as a whole, so only a lone record is to blame.
		q.limit = q.inFlight.size / 2
	default:
		d.settle(q, 1, outcome)
	}
}

func (d delivery) settle(q *queue, n int, outcome sink.Outcome) {
	for _, i := range q.pending[:n] {
		d.outcomes[i] = outcome
	}
	q.pending = q.pending[n:]
}

func (p *producer) Check(ctx context.Context) error {
	// Connections of its own, so that no cached answer hides a broker that has gone.
	fresh := newCluster(p.cluster.clusterOptions)
	defer fresh.forget()
	return fresh.check(ctx)
}

func (p *producer) Close() error {
	p.cluster.forget()
	return nil
}
