package main

import (
	"fmt"
	"time"
)

const million = 1_000_000

const (
	csvConfig = `
sources:
  loans: {type: folder, path: inbox}
routes:
  all: {from: loans, to: kafka}
`
	filterConfig = `
sources:
  loans: {type: kafka, brokers: ["${env:BENCH_BROKERS}"], topic: loans, start: earliest, %s}
routes:
  large: {from: loans, when: amount >= %d, to: file}
`
)

func sourceScenarios() []scenario {
	jsonFilter := slackgate(fmt.Sprintf(filterConfig, "format: json", largeAmount))
	avroFilter := slackgate(fmt.Sprintf(filterConfig, `format: avro, schema_registry: {url: "${env:BENCH_REGISTRY}"}`, largeAmount))
	return []scenario{
		{"csv", "a million CSV rows to Kafka, timed from the program's start", []trial{
			csvTrial("slackgate", slackgate(csvConfig), million),
			csvTrial("Bento", bento("bento-csv.yaml", ""), million),
		}},
		{"filter", "a million Kafka records through a filter to a file, timed from the program's start", []trial{
			filterTrial("slackgate", jsonFilter, asJSON, million),
			filterTrial("Bento", bento("bento-filter.yaml", ""), asJSON, million),
		}},
		{"avro", "the same filter on JSON and on Avro", []trial{
			filterTrial("slackgate, JSON", jsonFilter, asJSON, million),
			filterTrial("slackgate, Avro", avroFilter, asAvro, million),
		}},
		{"csv-10m", "csv at ten times the size, for its memory", []trial{csvTrial("slackgate", slackgate(csvConfig), 10*million)}},
		{"filter-10m", "filter at ten times the size, for its memory", []trial{filterTrial("slackgate", jsonFilter, asJSON, 10*million)}},
	}
}

func csvTrial(name string, p program, rows int) trial {
	return trial{name, func(l *lab) []figure {
		to, rows := toKafka(l), l.scaled(rows)
		l.writeCSV("inbox/rows.csv", rows)
		return []figure{l.batchJob(p, to, rows, rows)}
	}}
}

func filterTrial(name string, p program, f format, records int) trial {
	return trial{name, func(l *lab) []figure {
		to, records := toFiles(l), l.scaled(records)
		l.fillTopic(records, f, to.env)
		return []figure{l.batchJob(p, to, records, records/2)}
	}}
}

// batchJob times a program that finds its input waiting.
func (l *lab) batchJob(p program, to destination, in, out int) figure {
	s := l.launch(p, to.env)
	// A program may exit when it is done, so its memory is read on the way.
	var peak int64
	var readAt time.Time
	f := s.rate(in, func() {
		l.await("deliveries", out, func() int {
			if time.Since(readAt) > 50*time.Millisecond {
				peak, readAt = max(peak, s.peakRSS()), time.Now()
			}
			return to.count()
		})
	})
	f.peakRSS = max(f.peakRSS, peak)
	return f
}
