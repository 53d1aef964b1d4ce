package test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
	"github.com/slackgate/slackgate/test/slackmock"
)

func TestSlackSinkPacesItselfAndOutlastsErrors(t *testing.T) {
	t.Parallel()
	mock := slackmock.New(t)
	limited := false
	mock.Script(func(post slackmock.Post) slackmock.Refusal {
		switch {
		case post.Channel == "CCLOSED":
			return slackmock.Refusal{Error: "not_in_channel"}
		case post.Text == "private bad":
			return slackmock.Refusal{Error: "invalid_blocks"}
		case post.Channel == "CLIMITED" && !limited:
			limited = true
			return slackmock.Refusal{RetryAfter: 600}
		}
		return slackmock.Refusal{}
	})
	g := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
sinks:
  echo: {type: slack, token: %s, api_url: %q, channel: "${meta.channel}", text: "private ${event.text}"}
`, slackmock.Token, mock.APIURL)})

	g.Send(
		harness.Message("EvClosed", "CCLOSED", "a"),
		harness.Message("EvLimited", "CLIMITED", "b"),
		harness.Message("EvBad", "C2", "bad"),
		harness.Event("EvBot", `{"type":"message","channel":"C1","bot_id":"B1","text":"mine"}`),
	)
	const posts = slackmock.Burst + 2
	for n := range posts {
		g.Send(harness.Message(fmt.Sprint("Ev", n), "C1", fmt.Sprint(n)))
	}
	for n, post := range mock.Await(posts) {
		if post.Channel != "C1" || post.Text != fmt.Sprint("private ", n) {
			t.Errorf("post %d is %+v", n, post)
		}
	}
	for _, refusal := range mock.Refusals() {
		if refusal.RetryAfter == 1 {
			t.Error("the sink went over Slack's rate")
		}
	}
	g.AwaitMetric(1, "slackgate_sink_dead_letters", `sink="echo"`)
	if logs := g.Logs(); strings.Contains(logs, "private") || strings.Contains(logs, slackmock.Token) {
		t.Errorf("the log holds a message or the token:\n%s", logs)
	}
}

func TestFileSinkRepairsAndFollowsItsFile(t *testing.T) {
	t.Parallel()
	const name = "data/events.jsonl"
	g := harness.Start(t, harness.Options{})
	g.Send(harness.Message("Ev1", "C1", "one"))
	first := g.AwaitLines(name, 1)[0]
	g.Stop()

	g.WriteFile(name, first+"\n"+first[:20])
	g.Start()
	g.Send(harness.Message("Ev2", "C1", "two"))
	if lines := g.AwaitLines(name, 2); lines[1] != strings.NewReplacer("Ev1", "Ev2", `"one"`, `"two"`).Replace(first) {
		t.Errorf("after a torn line, the file holds %q", lines)
	}

	harness.Check(t, os.Rename(g.Path(name), g.Path(name+".1")))
	g.Send(harness.Message("Ev3", "C1", "three"))
	if lines := g.AwaitLines(name, 1); !strings.Contains(lines[0], "three") {
		t.Errorf("after a rename, the new file holds %q", lines)
	}
}
