package test

import (
	"slices"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

const routeFailuresConfig = `
sinks:
  out:  {type: webhook, url: "${env:OUT}", body: '{"said": "${text}", "share": ${text == "template" ? 1 / 0 : 1}}'}
  both: {type: group, sinks: [out]}
routes:
  risky:
    from: slack
    when: event.text != "when" || event.text > 1
    fields:
      text: 'event.text == "fields" ? lower(event_time) : event.text'
    script_file: risky.ts
  first:  {from: risky, to: out}
  second: {from: risky, to: both}
`

// The script is saved as Windows would.
const routeFailuresScript = "\ufefffunction process(input: {text: string}) {\r\n" +
	"  if (input.text === 'throws') throw new Error('private words');\r\n" +
	"  while (input.text === 'loops') {}\r\n" +
	"  return {text: input.text};\r\n}\r\n"

func TestAFailingRouteMakesOneDeadLetterAndTheNextEventFlows(t *testing.T) {
	t.Parallel()
	out := harness.NewWebhook(t)
	g := harness.Start(t, harness.Options{
		Config: routeFailuresConfig, Env: harness.Env{"OUT": out.URL}, Files: map[string]string{"risky.ts": routeFailuresScript},
	})
	reasons := map[string]string{
		"when":     "cannot be used on a string and a number",
		"fields":   "fields.text: lower needs a string",
		"throws":   "line 2: Error: private words",
		"loops":    "time limit of 1s",
		"template": "division by zero",
	}
	var want []string
	for text := range reasons {
		g.Send(harness.Message("Ev-"+text, "C1", text), harness.Message("Ev-after-"+text, "C1", "after "+text))
		want = append(want, "Ev-after-"+text+`:risky:0 {"said": "after `+text+`", "share": 1}`)
	}
	var got []string
	for _, d := range out.Await(len(want)) {
		got = append(got, d.ID()+" "+d.Body)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}

	var letters []string
	harness.Eventually(t, "the dead letters", func() bool {
		letters = slices.Collect(strings.Lines(g.MustRun("dead", "list", "--json")))
		return len(letters) >= len(reasons)
	})
	if len(letters) != len(reasons) {
		t.Errorf("%d dead letters, want %d: %v", len(letters), len(reasons), letters)
	}
	for text, reason := range reasons {
		if !slices.ContainsFunc(letters, func(l string) bool {
			return strings.Contains(l, "Ev-"+text) && strings.Contains(l, reason)
		}) {
			t.Errorf("no dead letter of %s says %q: %v", text, reason, letters)
		}
	}
	if strings.Contains(g.Logs(), "private words") {
		t.Error("a script's message is in the log")
	}
}
