//go:build real

package test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

// TestInbox has Chromium use the page. With SLACKGATE_TEST_SCREENSHOTS set to a
// folder, it also takes pictures, of which overview.png is docs/inbox.png.
func TestInbox(t *testing.T) {
	t.Parallel()
	var mended atomic.Bool
	bot, crm := harness.NewWebhook(t), harness.NewWebhook(t)
	bot.Script(func(d harness.Delivery) harness.Answer {
		if d.Path == "/mend" {
			mended.Store(true)
		}
		if strings.Contains(d.Body, "rollback") && !mended.Load() {
			return harness.Answer{Status: http.StatusUnprocessableEntity, Body: `<img src=x onerror="window.ran=1"> unknown command`}
		}
		return harness.Answer{}
	})
	crm.AnswerWith(http.StatusServiceUnavailable)
	kafka := harness.NewFakeKafka(t)
	g := harness.Start(t, harness.Options{Config: fmt.Sprintf(`
monitor: {cluster_id: production, interval: 1h}
sources:
  slack: {type: slack, signing_secrets: [%q]}
  orders: {type: folder, path: orders}
sinks:
  bus: {type: kafka, brokers: [%q], topic: slack.events}
  bot: {type: webhook, url: %q}
  crm: {type: webhook, url: %q}
routes:
  everything: {from: [slack, orders], to: bus}
  mentions: {from: slack, when: 'meta.type == "app_mention"', to: bot}
  large-orders: {from: orders, when: 'float(total) >= 100', to: crm}
`, harness.Secret, kafka.Addr, bot.URL, crm.URL), Files: map[string]string{"orders/.keep": ""}})

	browser := harness.Node(t, filepath.Join("testdata", "inbox.js"))
	browser.Env = append(browser.Env,
		"CHROMIUM="+harness.Tool(t, "chromium"), "INBOX="+strings.TrimSpace(g.MustRun("inbox")), "MEND="+bot.URL+"/mend",
		"REQUEST_URL="+g.URL(harness.EventsPath), "SECRET="+harness.Secret, "ORDERS="+g.Path("orders"),
		"SCREENSHOTS="+os.Getenv("SLACKGATE_TEST_SCREENSHOTS"))
	if output, err := browser.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}

	harness.Eventually(t, "each retried event to arrive once, and the replayed one twice", func() bool {
		times := map[string]int{}
		for _, d := range bot.Accepted() {
			times[d.ID()]++
		}
		return times["Ev08R7DEAD01"] == 1 && times["Ev08R7DEAD02"] == 1 && times["Ev08R7MARKUP"] == 2
	})
	if token := g.Lines("data/admin.token")[0]; strings.Contains(g.Logs(), token) {
		t.Error("the admin token is in the log")
	}
}
