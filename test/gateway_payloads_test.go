package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slackgate/slackgate/test/harness"
)

// recordedRequest is a body to send, and the JSON that it stands for.
type recordedRequest struct{ name, body, json string }

func recordedRequests(t *testing.T) (requests []recordedRequest) {
	eventID := regexp.MustCompile(`"event_id"\s*:\s*"[^"]*"`)
	for i, p := range harness.Payloads(t, "events") {
		fresh := fmt.Sprintf(`"event_id":"EvFresh%d"`, i)
		body := strings.Replace(p.Text, "{", "{"+fresh+",", 1)
		if eventID.MatchString(p.Text) {
			body = eventID.ReplaceAllLiteralString(p.Text, fresh)
		}
		requests = append(requests, recordedRequest{p.Name, body, body})
	}
	for _, p := range harness.Payloads(t, "interactive") {
		requests = append(requests, recordedRequest{p.Name, harness.Interaction(p.Text), p.Text})
	}
	for _, p := range harness.Payloads(t, "commands") {
		form, err := url.ParseQuery(p.Text)
		harness.Check(t, err)
		fields := map[string]string{}
		for name := range form {
			fields[name] = form.Get(name)
		}
		text, err := json.Marshal(fields)
		harness.Check(t, err)
		requests = append(requests, recordedRequest{p.Name, p.Text, string(text)})
	}
	return requests
}

func decodeExactly(t *testing.T, text string) (object map[string]any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	harness.Check(t, decoder.Decode(&object))
	return object
}

// documentedChannel looks for a channel in the places that Slack documents.
func documentedChannel(text string) string {
	for _, path := range []string{
		"event.channel", "event.channel.id", "event.channel_id", "event.item.channel",
		"event.assistant_thread.channel_id", "channel.id", "channel_id",
	} {
		if channel := gjson.Get(text, path).Str; channel != "" {
			return channel
		}
	}
	return ""
}

func TestRecordedPayloadsReachKafkaUnchanged(t *testing.T) {
	t.Parallel()
	checkRecordedPayloads(t, &harness.NewFakeKafka(t).Kafka, "slack.events")
}

func checkRecordedPayloads(t *testing.T, kafka *harness.Kafka, topic string) {
	requests := recordedRequests(t)
	g := harness.Start(t, harness.Options{Env: harness.Env{
		"SLACKGATE_KAFKA_BROKERS": kafka.Addr, "SLACKGATE_KAFKA_TOPIC": topic, "SLACKGATE_FILE_PATH": "events.jsonl",
	}})
	for _, request := range requests {
		if response := g.Post(request.body); response.Status != http.StatusOK || response.Body != "" {
			t.Fatalf("%s: got %d %q, want an empty 200", request.name, response.Status, response.Body)
		}
	}

	// Maps marshal in order of key, so equal values give equal texts.
	canonical := func(object map[string]any) string {
		text, err := json.Marshal(object)
		harness.Check(t, err)
		return string(text)
	}
	records := map[string]harness.Record{}
	for _, record := range kafka.Read(topic).Await(len(requests)) {
		records[canonical(decodeExactly(t, record.Value))] = record
	}
	for _, request := range requests {
		want := decodeExactly(t, request.json)
		delete(want, "token")
		record, found := records[canonical(want)]
		if !found {
			t.Errorf("%s: no record equals it less its token", request.name)
		} else if channel := documentedChannel(request.json); channel != "" && record.Key != channel {
			t.Errorf("%s: the key is %q, want the channel %q", request.name, record.Key, channel)
		}
		if id := gjson.Get(request.json, "event_id").Str; found && id != "" && record.ID() != id {
			t.Errorf("%s: ce_id is %q, want %q", request.name, record.ID(), id)
		}
	}

	// Every credential in the recordings holds this word.
	credential := regexp.MustCompile(`.{0,60}FAKEFAKE`)
	for _, line := range append(g.AwaitLines("data/events.jsonl", len(requests)), g.Logs()) {
		if leak := credential.FindString(line); leak != "" {
			t.Errorf("the file or the log shows a credential: %s", leak)
		}
	}
}

func TestRecordedControlRequests(t *testing.T) {
	t.Parallel()
	payloads := harness.Payloads(t, "control")
	g := harness.Start(t, harness.Options{})
	for _, p := range payloads {
		request := g.Request(p.Text)
		if strings.Contains(p.Name, "ssl_check") {
			request.Header.Del("X-Slack-Signature")
			request.Header.Del("X-Slack-Request-Timestamp")
		}
		want := gjson.Get(p.Text, "challenge").Str
		if response := harness.Do(t, request); response.Status != http.StatusOK || response.Body != want {
			t.Errorf("%s: got %d %q, want 200 %q", p.Name, response.Status, response.Body, want)
		}
	}
	g.AwaitMetric(0, "slackgate_sink_backlog_events")
	lines := g.AwaitLines("data/events.jsonl", 1)
	for _, line := range lines {
		if kind := gjson.Get(line, "type").Str; kind != "app_rate_limited" {
			t.Errorf("a request of type %q was stored", kind)
		}
	}
}

func TestEachKindOfRequestReachesEverySink(t *testing.T) {
	t.Parallel()
	kafka, hook := harness.NewFakeKafka(t), harness.NewWebhook(t)
	g := harness.Start(t, harness.Options{Env: harness.Env{
		"SLACKGATE_KAFKA_BROKERS": kafka.Addr, "SLACKGATE_WEBHOOK_URL": hook.URL, "SLACKGATE_FILE_PATH": "events.jsonl",
	}})
	message := harness.Message("Ev1", "C1", "héllo <&>")
	g.Send(message, harness.SlashCommand("/deploy", "C1", "now"),
		harness.Interaction(`{"type":"block_actions","token":"`+harness.Token+`","channel":{"id":"C1"},"trigger_id":"1.2.short-lived"}`))

	topic := kafka.Read("slack.events")
	for _, record := range topic.Await(3) {
		if record.Key != "C1" {
			t.Errorf("the key of %s is %q, want C1", record.Value, record.Key)
		}
	}
	hook.Await(3)
	values, lines := topic.Values(), g.AwaitLines("data/events.jsonl", 3)
	if want := strings.Replace(message, `"token":"`+harness.Token+`",`, "", 1); values[0] != want || lines[0] != want {
		t.Errorf("Kafka has\n%s\nand the file\n%s\nwant\n%s", values[0], lines[0], want)
	}
	if !reflect.DeepEqual(hook.Bodies(), values) {
		t.Errorf("the webhook got %q, Kafka %q", hook.Bodies(), values)
	}
	for i := 1; i < 3; i++ {
		if strings.Contains(values[i], harness.Token) || !strings.Contains(values[i], "short-lived") {
			t.Errorf("Kafka has %s, want the short-lived credentials and no token", values[i])
		}
		if strings.Contains(lines[i], harness.Token) || strings.Contains(lines[i], "short-lived") {
			t.Errorf("the file shows a credential: %s", lines[i])
		}
	}
}
