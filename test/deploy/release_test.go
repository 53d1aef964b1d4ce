//go:build real

package deploy

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"syscall"
	"testing"
	"time"

	"github.com/slackgate/slackgate/test/harness"
)

// mainJob starts a server with no more than a secret and a broker, and expects
// an event to reach Kafka. Then it calls whileServing, if there is one.
func mainJob(t *testing.T, serve func(env []string) *exec.Cmd, whileServing func()) {
	t.Helper()
	kafka, addr := harness.NewFakeKafka(t), harness.FreeAddr()
	server := harness.Spawn(t, serve([]string{
		"SLACK_SIGNING_SECRET=" + harness.Secret, "SLACKGATE_KAFKA_BROKERS=" + kafka.Addr,
		"SLACKGATE_ADDR=" + addr, "SLACKGATE_ADMIN_ADDR=127.0.0.1:0",
	}))
	// The SIGKILL that Spawn ends with would stop Buildah, but not its container.
	t.Cleanup(func() {
		server.Signal(syscall.SIGTERM)
		harness.Eventually(t, "the server to stop", func() bool { return server.Exited() && !answers("http://"+addr+"/healthz") })
	})
	server.AwaitOutput(t, `"msg":"ready"`)
	post(t, "http://"+addr+harness.EventsPath, harness.Secret, "Ev1")
	if record := kafka.Read("slack.events").Await(1)[0]; record.ID() != "Ev1" {
		t.Errorf("Kafka got %+v", record)
	}
	if whileServing != nil {
		whileServing()
	}
}

func post(t *testing.T, url, secret, id string) {
	t.Helper()
	request := harness.SignedRequest(url, secret, harness.Message(id, "C1", "hello"), time.Now())
	if response := harness.Do(t, request); response.Status != http.StatusOK {
		t.Fatalf("%s answered %+v", url, response)
	}
}

func (p published) checkBinary(t *testing.T, binary string) {
	t.Helper()
	mustHave(t, harness.MustRun(t, exec.Command(binary, "version")), "slackgate "+tag+" (commit "+p.commit)
	dir := t.TempDir()
	mainJob(t, func(env []string) *exec.Cmd {
		cmd := exec.Command(binary, "serve")
		cmd.Dir, cmd.Env = dir, env
		return cmd
	}, nil)
}

func TestBinaryFromAGitURL(t *testing.T) {
	t.Parallel()
	p := publish(t)
	p.checkBinary(t, p.binary)
}

func TestBinaryFromAReleaseArchive(t *testing.T) {
	t.Parallel()
	p, platform := publish(t), runtime.GOOS+"_"+runtime.GOARCH
	clone, unpacked := p.clone(t), t.TempDir()
	// Each further platform would take minutes to compile.
	config := regexp.MustCompile(`targets: .*`).ReplaceAllString(readFile(t, clone, ".goreleaser.yaml"), "targets: ["+platform+"]")
	shell(t, clone, `
		"$1" check
		"$1" release --config "$2" --skip publish,docker
		cd dist
		sha256sum --check checksums.txt
		tar -xzf "slackgate_$3.tar.gz" -C "$4"`,
		harness.Tool(t, "goreleaser"), writeFile(t, t.TempDir()+"/goreleaser.yaml", config), platform, unpacked)
	mustHave(t, readFile(t, unpacked, "docs/config.md"), "SLACK_SIGNING_SECRET")
	p.checkBinary(t, filepath.Join(unpacked, "slackgate"))
}

func TestBashCompletes(t *testing.T) {
	t.Parallel()
	got := shell(t, t.TempDir(), `
		PATH=$1:$PATH
		source <(slackgate completion bash)
		COMP_WORDS=(slackgate dead "" --json) COMP_CWORD=2
		_slackgate
		echo "${COMPREPLY[@]}"`, filepath.Dir(publish(t).binary))
	if want := "list show retry drop"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWorkflowIsValid(t *testing.T) {
	t.Parallel()
	shell(t, harness.Root(), `"$1" .github/workflows/*`, harness.Tool(t, "actionlint"))
}

func TestComposeFileIsValid(t *testing.T) {
	t.Parallel()
	compose := func(secret string, args ...string) *exec.Cmd {
		cmd := exec.Command(harness.Tool(t, "docker-compose"), append([]string{"--file", harness.Root() + "/deploy/compose.yaml"}, args...)...)
		cmd.Env = []string{"HOME=" + t.TempDir(), "SLACK_SIGNING_SECRET=" + secret}
		return cmd
	}
	mustHave(t, harness.Run(t, compose("", "config")).Stderr, "copy the Signing Secret")
	mustHave(t, harness.MustRun(t, compose(harness.Secret, "--profile", "ngrok", "config", "--services")), "ngrok")

	var project struct {
		Services map[string]struct{ Environment map[string]string }
	}
	harness.Check(t, json.Unmarshal([]byte(harness.MustRun(t, compose(harness.Secret, "config", "--format", "json"))), &project))
	if _, always := project.Services["ngrok"]; always {
		t.Error("ngrok runs without its profile")
	}
	env := project.Services["slackgate"].Environment
	mustHave(t, project.Services["kafka"].Environment["KAFKA_ADVERTISED_LISTENERS"], "://"+env["SLACKGATE_KAFKA_BROKERS"]+",")
	check := exec.Command(publish(t).binary, "check")
	check.Dir, check.Env = t.TempDir(), environ(env)
	if result := harness.Run(t, check); result.Code != 0 || result.Stderr != "" {
		t.Errorf("slackgate check says %+v", result)
	}
}

func environ(variables map[string]string) []string {
	var env []string
	for name, value := range variables {
		env = append(env, name+"="+value)
	}
	return env
}
