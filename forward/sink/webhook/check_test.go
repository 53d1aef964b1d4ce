package webhook

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/forward/sink/sinktest"
	"github.com/slackgate/slackgate/internal/secret"
	"github.com/slackgate/slackgate/template"
	"github.com/slackgate/slackgate/test/harness"
)

func TestCheckChallengesASlackApp(t *testing.T) {
	app := harness.NewWebhook(t)
	app.Script(func(d harness.Delivery) harness.Answer {
		switch {
		case d.Path == "/home":
			return harness.Answer{Body: "Welcome"}
		case d.Path != "/slack/events":
			return harness.Answer{Status: http.StatusNotFound, Body: "Cannot POST " + d.Path}
		case d.Header.Get("X-Slack-Signature") != harness.Signature("theirs", d.Header.Get("X-Slack-Request-Timestamp"), d.Body):
			return harness.Answer{Status: http.StatusUnauthorized}
		}
		return harness.Answer{Body: gjson.Get(d.Body, "{challenge}").Raw}
	})
	check := func(path string, own secret.Text) error {
		settings := Settings{URL: template.SecretSource(app.URL + path), Sign: SignSlack, Secret: own}
		env := sink.Env{SigningSecrets: map[string]secret.Text{"one": "another", "two": "theirs", "three": "yet another"}}
		return sinktest.Build(t, &settings, env).Check(t.Context())
	}
	harness.Check(t, check("/slack/events", ""))
	harness.Check(t, check("/slack/events", "theirs"))
	harness.Check(t, check("/${type}", ""))
	sinktest.WantError(t, check("/slack/events", "ours"), "HTTP 401; give the app the same signing secret")
	sinktest.WantError(t, check("/home", ""), "HTTP 200 without the challenge")
	err := check("/hush", "")
	sinktest.WantError(t, err, "HTTP 404; correct the URL's path")
	if strings.Contains(err.Error(), "hush") {
		t.Errorf("the path was shown: %v", err)
	}
	for _, d := range app.Attempts() {
		if gjson.Get(d.Body, "type").Str != "url_verification" {
			t.Errorf("the app got %s", d.Body)
		}
	}
}
