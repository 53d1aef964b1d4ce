//go:build real

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

// describedDelivery is a delivery and the channel of the document that it belongs to.
type describedDelivery struct {
	Channel string            `json:"channel"`
	Headers map[string]string `json:"headers"`
	Body    string            `json:"body"`
}

func describeRecords(channel string, records []harness.Record) (all []describedDelivery) {
	for _, record := range records {
		all = append(all, describedDelivery{channel, record.Headers, record.Value})
	}
	return all
}

// describeRequests takes each request's path for its channel.
func describeRequests(requests []harness.Delivery) (all []describedDelivery) {
	for _, request := range requests {
		headers := map[string]string{}
		for name, values := range request.Header {
			headers[strings.ToLower(name)] = values[0]
		}
		all = append(all, describedDelivery{strings.TrimPrefix(request.Path, "/"), headers, request.Body})
	}
	return all
}

func parseAsyncAPI(t *testing.T, document string) {
	t.Helper()
	parser := harness.Node(t, filepath.Join("testdata", "parse_asyncapi.js"))
	parser.Stdin = strings.NewReader(document)
	harness.MustRun(t, parser)
}

// validateDeliveries wants the document to accept all of good and none of bad.
func validateDeliveries(t *testing.T, document string, good, bad []describedDelivery) {
	t.Helper()
	all := slices.Concat(good, bad)
	input, err := json.Marshal(map[string]any{"document": document, "deliveries": all})
	harness.Check(t, err)
	validator := harness.Python(t, filepath.Join("testdata", "validate_deliveries.py"))
	validator.Stdin = bytes.NewReader(input)
	verdicts := strings.Split(harness.MustRun(t, validator), "\n")
	for i, delivery := range all {
		if accepted := verdicts[i] == "ok"; accepted != (i < len(good)) {
			t.Errorf("%s: the verdict on %.400s is: %s", delivery.Channel, delivery.Body, verdicts[i])
		}
	}
}

// spoiled is a delivery with one piece of its body replaced.
func spoiled(d describedDelivery, piece, with string) describedDelivery {
	d.Body = strings.Replace(d.Body, piece, with, 1)
	return d
}

func TestAsyncAPIParserAcceptsEveryKindOfSetting(t *testing.T) {
	t.Parallel()
	g := secretiveGateway(t)
	asYAML, asJSON := g.MustRun("asyncapi"), g.MustRun("asyncapi", "--json")
	parseAsyncAPI(t, asYAML)
	const same = "import json, sys, yaml; assert yaml.safe_load(sys.argv[1]) == json.loads(sys.argv[2])"
	harness.MustRun(t, harness.Python(t, "-c", same, asYAML, asJSON))
}

func TestAsyncAPIFitsColumnsNamedLikeKeywords(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness.Check(t, os.WriteFile(filepath.Join(folder, "a.csv"), []byte("$ref,$id,__proto__,type,=,<<,no\n1,2,3,4,5,6,7\n"), 0o600))
	hook := harness.NewWebhook(t)
	g := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
sources:
  rows: {type: folder, path: %q, settle: 50ms}
sinks:
  out: {type: webhook, url: %s/out}
`, folder, hook.URL)})
	document := g.MustRun("asyncapi", "--strict")
	parseAsyncAPI(t, document)
	good := describeRequests(hook.Await(1))
	validateDeliveries(t, document, good, []describedDelivery{spoiled(good[0], `"$ref":1`, `"$ref":"1"`), spoiled(good[0], `"no":7`, `"no":"7"`)})
}

func TestAsyncAPIFitsSlacksRequests(t *testing.T) {
	t.Parallel()
	broker, hook, topic := harness.SharedBroker(t), harness.NewWebhook(t), harness.UniqueName("slack")
	g := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
sinks:
  bus:    {type: kafka, brokers: %s, topic: %s}
  app:    {type: webhook, url: %[3]s/app, sign: slack}
  plain:  {type: webhook, url: %[3]s/plain, secret: c2VjcmV0c2VjcmV0, headers: {X-Team: "${meta.team}"}}
  shaped: {type: webhook, url: %[3]s/shaped}
routes:
  all:   {from: slack, to: [bus, app, plain]}
  typed: {from: slack, fields: {type: "1", who: meta.user}, to: shaped}
`, broker.Addr, topic, hook.URL)})
	document := g.MustRun("asyncapi", "--strict")
	parseAsyncAPI(t, document)

	check := func(t *testing.T, bodies ...string) {
		g.Send(bodies...)
		sent := int(g.Metric("slackgate_source_events_total", `source="slack"`)) // Some recorded bodies share an id.
		good := append(describeRecords("bus", broker.Read(topic).Await(sent)), describeRequests(hook.Await(3*sent))...)
		var bad []describedDelivery
		for _, delivery := range good {
			if strings.Contains(delivery.Body, `"event_id":"EvFirst"`) {
				bad = append(bad, spoiled(spoiled(delivery, `"event":`, `"inner":`), `"who":`, `"whom":`))
			}
		}
		if len(bad) != 4 {
			t.Errorf("the first event was delivered %d times, want once to each of 4 sinks", len(bad))
		}
		validateDeliveries(t, document, good, bad)
	}
	check(t,
		harness.Message("EvFirst", "C1", "hello"),
		harness.SlashCommand("/deploy", "C1", "now"),
		harness.Interaction(`{"type":"block_actions","user":{"id":"U1"},"team":null}`),
		`{"type":"app_rate_limited","team_id":"T1","api_app_id":"A1","minute_rate_limited":1700000040}`,
	)
	t.Run("recorded", func(t *testing.T) {
		var bodies []string
		for _, folder := range []string{"events", "commands", "interactive"} {
			for _, payload := range harness.Payloads(t, folder) {
				if folder == "interactive" {
					payload.Text = harness.Interaction(payload.Text)
				}
				bodies = append(bodies, payload.Text)
			}
		}
		check(t, bodies...)
	})
}

func TestAsyncAPIFitsAvroRecordsAndAlerts(t *testing.T) {
	t.Parallel()
	broker, hook := harness.SharedBroker(t), harness.NewWebhook(t)
	g := harness.Start(t, harness.Options{Env: producePayments(t, broker), Config: fmt.Sprintf(`
monitor: {interval: 100ms}
sources:
  payments:
    type: kafka
    brokers: ${env:KAFKA_BROKERS}
    topic: ${env:AVRO_TOPIC}
    group: ${env:AVRO_TOPIC}
    start: earliest
    format: avro
    schema_registry: {url: "${env:SCHEMA_REGISTRY_URL}"}
  absent: {type: kafka, brokers: "${env:KAFKA_BROKERS}", topic: "absent-${env:AVRO_TOPIC}"}
sinks:
  out:     {type: webhook, url: %[1]s/out}
  trouble: {type: webhook, url: %[1]s/trouble}
  log:     {type: file, path: log.jsonl}
routes:
  all:    {from: payments, to: out}
  rest:   {from: absent, to: log}
  oncall: {from: alerts, to: trouble}
`, hook.URL)})
	document := g.MustRun("asyncapi", "--strict")
	parseAsyncAPI(t, document)
	if !strings.Contains(document, "logicalType: decimal") {
		t.Errorf("the Avro schema is not in:\n%s", document)
	}

	const transactions = 8
	var good, bad []describedDelivery
	harness.Eventually(t, "the transactions, and an alert about the absent topic", func() bool {
		good = describeRequests(hook.Accepted())
		count := map[string]int{}
		for _, delivery := range good {
			count[delivery.Channel]++
		}
		return count["out"] == transactions && count["trouble"] > 0
	})
	for _, delivery := range good {
		bad = append(bad, spoiled(spoiled(delivery, `"status":"`, `"status":"un`), `"jobName"`, `"name"`))
	}
	validateDeliveries(t, document, good, bad)
}
