//go:build real

package test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

func TestJobNotificationsExample(t *testing.T) {
	t.Parallel()
	orders, pager, smtp := harness.NewWebhook(t), harness.NewWebhook(t), harness.NewMailServer(t)
	g := harness.Start(t, harness.Options{Env: harness.Env{
		"SLACKGATE_CONFIG": filepath.Join(harness.Root(), "examples/job-notifications/slackgate.yaml"),
		"CHECK_EVERY":      "100ms", "ORDERS_URL": orders.URL, "PAGER_URL": pager.URL,
		"SMTP_HOST": smtp.Host, "SMTP_PORT": smtp.Port, "SMTP_CA_FILE": smtp.Certificate.CertFile,
		"SMTP_USER": harness.MailUser, "SMTP_PASSWORD": harness.MailPassword,
	}})

	orders.AnswerWith(http.StatusServiceUnavailable)
	operateSend(g, "Order", 3)
	smtp.Await(1)
	pager.Await(1)
	orders.AwaitAttempts(len(orders.Attempts()) + 1) // more checks pass meanwhile
	orders.AnswerWith(http.StatusOK)
	orders.Await(3)
	smtp.Await(2)
	pager.Await(2)
	g.Stop()

	mails, pages := smtp.Mails(), pager.Accepted()
	if len(mails) != 2 || len(pages) != 2 {
		t.Fatalf("want two of each, got %+v and %+v", mails, pages)
	}
	for i, want := range []map[string]string{
		{"incident": "production/sink/orders", "action": "trigger", "summary": "orders is FAILED", "error": "HTTP 503"},
		{"incident": "production/sink/orders", "action": "resolve", "summary": "orders is RUNNING", "error": ""},
	} {
		var page map[string]string
		harness.Check(t, json.Unmarshal([]byte(pages[i].Body), &page))
		if !maps.Equal(page, want) {
			t.Errorf("page %d is %v, want %v", i, page, want)
		}
		mail := mails[i]
		if mail.Subject != "[production] "+want["summary"] || !strings.Contains(mail.Text, "Job: sink/orders") || !strings.Contains(mail.Text, want["error"]) {
			t.Errorf("mail %d is %+v", i, mail)
		}
	}
}

func TestPromtoolAcceptsRulesAndMetrics(t *testing.T) {
	t.Parallel()
	promtool := func(stdin string, args ...string) {
		cmd := exec.Command(harness.Tool(t, "promtool"), args...)
		cmd.Dir, cmd.Stdin = filepath.Join(harness.Root(), "deploy/prometheus"), strings.NewReader(stdin)
		harness.MustRun(t, cmd)
	}
	promtool("", "check", "rules", "alerts.yaml")
	promtool("", "test", "rules", "alerts_test.yaml")
	promtool(string(harness.Start(t, harness.Options{}).Metrics()), "check", "metrics")
}
