//go:build real

package deploy

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/slackgate/slackgate/test/audit"
	"github.com/slackgate/slackgate/test/harness"
)

// balancerConfig keeps connections open and tries no request twice, so it hides
// no refusal. While the file out-N exists, replica N gets no new requests.
const balancerConfig = `
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {}
http {
  access_log off;
  client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
  upstream replica0 { server %[3]s; keepalive 16; }
  upstream replica1 { server %[4]s; keepalive 16; }
  split_clients $request_id $pick { 50%% 0; * 1; }
  server {
    listen %[2]s;
    set $to $pick;
    if (-f %[1]s/out-0) { set $to 1; }
    if (-f %[1]s/out-1) { set $to 0; }
    location / {
      proxy_pass http://replica$to;
      proxy_http_version 1.1; proxy_set_header Connection ""; proxy_next_upstream off;
    }
  }
}`

// slackDeadline is how long Slack waits for an ack.
const slackDeadline = 3 * time.Second

func TestRolloutRefusesAndLosesNothing(t *testing.T) {
	publish(t) // Not parallel: builds beside it would eat into Slack's deadline.
	var stalled sync.RWMutex
	hook := harness.NewWebhook(t)
	hook.Script(func(harness.Delivery) harness.Answer {
		stalled.RLock()
		defer stalled.RUnlock()
		return harness.Answer{}
	})
	objects := render(t, withSecret, "--set", "shutdownDelaySeconds=4,webhook.url="+hook.URL)
	replicas := []*pod{newPod(t, objects), newPod(t, objects)}
	for _, replica := range replicas {
		replica.start()
	}
	dir, addr := t.TempDir(), harness.FreeAddr()
	config := writeFile(t, dir+"/nginx.conf", fmt.Sprintf(balancerConfig, dir, addr, replicas[0].addrs["http"], replicas[1].addrs["http"]))
	harness.Spawn(t, exec.Command(harness.Tool(t, "nginx"), "-p", dir, "-e", "stderr", "-c", config))
	harness.Eventually(t, "nginx", func() bool { return answers("http://" + addr + "/readyz") })

	traffic := harness.NewTraffic(t)
	for channel := range 8 {
		traffic.Stream(fmt.Sprint("C", channel), 20*time.Millisecond, func(mark audit.Mark) bool {
			sent := time.Now()
			response, err := harness.Try(harness.SignedRequest("http://"+addr+harness.EventsPath, harness.Secret, harness.Message(mark.String(), mark.Key, "hello"), sent))
			if took := time.Since(sent); err != nil || response.Status != http.StatusOK || took > slackDeadline {
				t.Errorf("%s got %d, %v after %s", mark, response.Status, err, took)
			}
			return true
		})
	}

	for i, replica := range replicas {
		traffic.AwaitMore(100)
		out := fmt.Sprint(dir, "/out-", i)
		// The webhook stalls until intake has stopped, so that there is a backlog to drain.
		stalled.Lock()
		resume := sync.OnceFunc(stalled.Unlock)
		t.Cleanup(resume)

		replica.Signal(syscall.SIGTERM)
		harness.Eventually(t, "the readiness probe to fail", func() bool { return !replica.passes("readinessProbe") })
		traffic.AwaitMore(40) // A load balancer is slow to notice.
		writeFile(t, out, "")
		harness.Eventually(t, "intake to stop", func() bool { return !answers(replica.url("http", "/healthz")) })
		if !replica.passes("livenessProbe") {
			t.Error("a replica with a backlog is no longer alive")
		}
		resume()

		result := replica.Wait(t)
		if result.Code != 0 {
			t.Errorf("replica %d exited with %d", i, result.Code)
		}
		mustHave(t, result.Stderr, `"msg":"stopped","backlog":0`)
		replica.start()
		harness.Check(t, os.Remove(out))
	}

	traffic.AwaitMore(100)
	acked := traffic.Stop()
	// The order is kept only within a replica.
	harness.Eventually(t, "every event to arrive", func() bool { return len(audit.Check(acked, audit.Marks(hook.Bodies()), nil).Lost) == 0 })
	t.Logf("%d events were acked, and there were %d deliveries", len(acked), len(hook.Bodies()))
}

func TestAVolumeThatKeptABacklogIsDrainedByItsNextPod(t *testing.T) {
	t.Parallel()
	hook := harness.NewWebhook(t)
	hook.AnswerWith(http.StatusServiceUnavailable)
	p := newPod(t, render(t, withSecret, "--set", "shutdownDelaySeconds=0,terminationGracePeriodSeconds=16,webhook.url="+hook.URL))
	p.start()
	post(t, p.url("http", harness.EventsPath), harness.Secret, "Ev1")
	p.Signal(syscall.SIGTERM)
	mustHave(t, p.Wait(t).Stderr, "events remain undelivered", `"sink":"webhook","backlog":1`)

	hook.AnswerWith(http.StatusOK)
	p.start()
	if id := hook.Await(1)[0].ID(); id != "Ev1" {
		t.Errorf("got %s", id)
	}
}
