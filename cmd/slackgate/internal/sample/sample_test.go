package sample

import (
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slackgate/slackgate/event"
)

func parse(t *testing.T, name string, f Fields) event.Request {
	t.Helper()
	made, err := Make(name, f)
	if err != nil {
		t.Fatal(err)
	}
	request, err := event.ParseSlack("slack", made.Body, made.ContentType, time.Now())
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return request
}

func TestEachSampleIsWhatItsNameSays(t *testing.T) {
	for _, name := range Names() {
		got := parse(t, name, Fields{User: "U7"})
		if name == "url_verification" && got.Challenge != "" {
			continue
		}
		if got.Type != name || got.Kind != event.KindOf(got.JSON) || event.MetaOf(&got.Event).User != "U7" {
			t.Errorf("%s: got %s %s", name, got.Kind, got.JSON)
		}
		if got.ID == parse(t, name, Fields{User: "U7"}).ID {
			t.Errorf("%s has the same id twice", name)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	const text = "\"}, <@U1> & {{.ID}} 100%\n+é"
	for name, path := range map[string]string{"message": "event.text", "slash_command": "text", "block_actions": "actions.0.value"} {
		if got := parse(t, name, Fields{Text: text, Channel: "C7"}); gjson.GetBytes(got.JSON, path).Str != text || got.Key != "C7" {
			t.Errorf("%s: got %s", name, got.JSON)
		}
	}
}

func TestUnknownNameListsTheSamples(t *testing.T) {
	if _, err := Make("mention", Fields{}); err == nil || !strings.Contains(err.Error(), "app_mention") {
		t.Errorf("got %v", err)
	}
}
