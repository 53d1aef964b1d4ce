package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/slackgate/slackgate/test/harness"
)

// A destination counts the events that reach it. env points a server at it.
type destination struct {
	env   harness.Env
	count func() int
}

const (
	outputTopic = "events"
	partitions  = 6
)

func kafkaEnv(addr string) harness.Env {
	return harness.Env{"SLACKGATE_KAFKA_BROKERS": addr, "SLACKGATE_KAFKA_TOPIC": outputTopic}
}

func toKafka(l *lab) destination { return l.countingBroker(harness.FreeAddr()) }

func (l *lab) broker(addr, topic string) *kfake.Cluster {
	cluster := must(kfake.NewCluster(kfake.Ports(int(netip.MustParseAddrPort(addr).Port())), kfake.SeedTopics(partitions, topic)))
	l.atEnd(cluster.Close)
	return cluster
}

// countingBroker acks and counts records but does not keep them, so that ten million cost it no more than ten.
func (l *lab) countingBroker(addr string) destination {
	var records atomic.Int64
	cluster := l.broker(addr, outputTopic)
	cluster.ControlKey(kmsg.Produce.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		request := r.(*kmsg.ProduceRequest)
		response := request.ResponseKind().(*kmsg.ProduceResponse)
		for _, topic := range request.Topics {
			acks := kmsg.ProduceResponseTopic{Topic: topic.Topic, TopicID: topic.TopicID}
			for _, partition := range topic.Partitions {
				var batch kmsg.RecordBatch
				if err := batch.ReadFrom(partition.Records); err != nil {
					return nil, err, true
				}
				ack := kmsg.NewProduceResponseTopicPartition()
				ack.Partition, ack.BaseOffset = partition.Partition, records.Add(int64(batch.NumRecords))
				acks.Partitions = append(acks.Partitions, ack)
			}
			response.Topics = append(response.Topics, acks)
		}
		return response, nil, true
	})
	return destination{env: kafkaEnv(addr), count: func() int { return int(records.Load()) }}
}

func toWebhook(l *lab) destination {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	l.atEnd(func() { listener.Close() })
	var requests atomic.Int64
	answer := func(conn net.Conn) {
		defer conn.Close()
		reader, ok := bufio.NewReader(conn), []byte("HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		for skipMessage(reader, "POST ") == nil {
			requests.Add(1)
			if _, err := conn.Write(ok); err != nil {
				return
			}
		}
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go answer(conn)
		}
	}()
	env := harness.Env{"SLACKGATE_WEBHOOK_URL": "http://" + listener.Addr().String() + "/hook"}
	return destination{env: env, count: func() int { return int(requests.Load()) }}
}

// toFiles counts the lines of all files in the folder "out", also as they are rotated.
func toFiles(l *lab) destination {
	path := l.path("out/events.jsonl")
	var (
		files  []*os.File
		known  []fs.FileInfo
		lines  int
		buffer = make([]byte, 256<<10)
	)
	follow := func(name string) {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			return // rotated just now; the next count finds it
		}
		check(err)
		info := must(file.Stat())
		if slices.ContainsFunc(known, func(k fs.FileInfo) bool { return os.SameFile(k, info) }) {
			file.Close()
			return
		}
		files, known = append(files, file), append(known, info)
		l.atEnd(func() { file.Close() })
	}
	count := func() int {
		for _, name := range must(filepath.Glob(l.path("out/*"))) {
			follow(name)
		}
		for _, file := range files {
			for n, err := file.Read(buffer); err != io.EOF; n, err = file.Read(buffer) {
				check(err)
				lines += bytes.Count(buffer[:n], []byte("\n"))
			}
		}
		return lines
	}
	return destination{env: harness.Env{"SLACKGATE_FILE_PATH": path}, count: count}
}
