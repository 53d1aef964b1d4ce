package main

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/slackgate/slackgate/test/harness"
)

// longestWork bounds a steady load that runs until some other work is done.
const longestWork = 4 * time.Minute

func latencyScenarios() []scenario {
	return []scenario{
		{"steady", "ack latency at 5,000 events/s, from when each was due", []trial{
			steadyTrial("slackgate", slackgate("")),
			steadyTrial("Bento from memory", bento(bentoMemory, "")),
		}},
		{"backlog", "a million events wait for Kafka: memory, restart after kill -9, acks while they drain", []trial{{"slackgate", backlog}}},
		{"during-csv", "ack latency while a million CSV rows load", []trial{{"slackgate", duringCSV}}},
		{"during-retention", "ack latency while a million events expire", []trial{{"slackgate", duringRetention}}},
	}
}

func steadyTrial(name string, p program) trial {
	return trial{name, func(l *lab) []figure {
		s, _ := l.filled(p, 5000)
		return []figure{s.ackLatency(l.scaledTime(20*time.Second), nil)}
	}}
}

// filled returns a server that has taken so many events, at size 1, and delivered them to Kafka.
func (l *lab) filled(p program, events int) (*server, destination) {
	to := toKafka(l)
	s := l.serve(p, to.env)
	s.fill(l.scaled(events))
	l.await("deliveries", s.sent, to.count)
	return s, to
}

func (f figure) named(what string) figure {
	f.what = what
	return f
}

func backlog(l *lab) []figure {
	brokerAddr, waiting := harness.FreeAddr(), l.scaled(million)
	s := l.serve(slackgate(""), kafkaEnv(brokerAddr))
	intake := s.rate(waiting, func() { s.fill(waiting) }).named("intake while Kafka is down")

	s.kill()
	restart := figure{what: "first ack after kill -9", took: timed(func() {
		s = s.restart(nil)
		load{connections: 1}.withDefaults().send(s, 1)
	})}

	to := l.countingBroker(brokerAddr)
	l.await("the first delivery", 1, to.count)
	acks := s.ackLatency(longestWork, func() bool { return to.count() >= waiting })
	l.await("deliveries", s.sent, to.count)
	return []figure{intake, restart, acks.named("acks while it drains")}
}

func duringCSV(l *lab) []figure {
	const config = `
sources:
  slack: {type: slack, signing_secrets: ["${env:SLACK_SIGNING_SECRET}"]}
  loans: {type: folder, path: inbox}
sinks:
  rows: {type: kafka, brokers: ["%s"], topic: %s}
routes:
  events: {from: slack, to: kafka}
  bulk: {from: loans, to: rows}
`
	rows, inbox, brokerAddr := l.scaled(million), l.path("inbox/rows.csv"), harness.FreeAddr()
	l.writeCSV("rows.csv", rows)
	syscall.Sync() // or the kernel might write the file out while the acks are timed
	to := l.countingBroker(brokerAddr)
	s, _ := l.filled(slackgate(fmt.Sprintf(config, brokerAddr, outputTopic)), 5000)
	check(os.Rename(l.path("rows.csv"), inbox))
	return []figure{s.ackLatency(longestWork, func() bool { return to.count() >= rows })}
}

func duringRetention(l *lab) []figure {
	s, _ := l.filled(slackgate(""), million)
	s = s.restart(harness.Env{"SLACKGATE_RETENTION": "1s"})
	return []figure{s.ackLatency(l.scaledTime(time.Minute), nil)}
}
