package admin

import (
	"strings"
	"testing"

	"github.com/slackgate/slackgate/event"
)

func TestCredentialsAreMaskedHoweverAReplyQuotesThem(t *testing.T) {
	e := &event.Event{
		Kind: event.SlackInteraction,
		JSON: []byte(`{"type":"block_actions","interactor":{"secret":"HIDDENworkflowSecret"},"response_url":"https:\/\/hooks.slack.com\/actions\/T1\/2\/HIDDEN"}`),
	}
	for _, detail := range []string{
		`{"response_url":"https:\/\/hooks.slack.com\/actions\/T1\/2\/HIDDEN"}`,
		`{"echo":"{\"response_url\":\"https:\\/\\/example.com\\/HIDDEN\"}"}`,
		`{"bot_access_token": "HIDD`,
		`{'trigger_id': 'HIDDEN'}`,
		`{&quot;token&quot;:&quot;HIDDEN&quot;}`,
		`command=%2Fgo&response_url=https%3A%2F%2Fexample.com%2FHIDDEN&text=x`,
		`payload=%7B%22trigger_id%22%3A%22HIDDEN%22%7D`,
		`cannot post to https%3A%2F%2Fhooks.slack.com%2Factions%2FT1%2FHIDDEN`,
		`bad value HIDDENworkflowSecret.`,
		"1,xoxb-1-HIDDEN,\xff",
	} {
		if got := maskQuoted(detail, e); strings.Contains(got, "HIDD") || !strings.Contains(got, event.Mask) {
			t.Errorf("%s\nbecomes %s", detail, got)
		}
	}
	const harmless = `{"error":"block_actions needs the field amount"} unexpected token "}" at https://example.com/a/b`
	if got := maskQuoted(harmless, e); got != harmless {
		t.Errorf("%s\nbecomes %s", harmless, got)
	}
}
