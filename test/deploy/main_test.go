//go:build real

// Package deploy tests each way in which slackgate is shipped.
package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

// tag is what the release that these tests make is called.
const tag = "v0.98.7"

// scratch holds what the tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "slackgate-deploy-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	m.Run()
}

// shell runs a script to its end in a folder, and returns its output. Unlike
// harness.Run it has no deadline, which a build on a cold cache would miss.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euo", "pipefail", "-c", script, "bash"}, args...)...)
	cmd.Dir = dir
	// Every build here has a release's flags, so that the program is compiled only once.
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOFLAGS=-trimpath", "GIT_CONFIG_GLOBAL="+os.DevNull)
	var complaints strings.Builder
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %q: %v\n%s%s", script, args, err, output, &complaints)
	}
	return strings.TrimSpace(string(output))
}

// published is the checkout as others would get it.
type published struct {
	// url is that of a Git repository with one commit, which has the tag.
	url, commit string
	// binary was installed from a clone of it.
	binary string
}

var shared struct {
	once sync.Once
	published
}

// publish commits the checkout as it stands to a new repository, and builds from there.
func publish(t *testing.T) published {
	t.Helper()
	shared.once.Do(func() {
		p := published{url: "file://" + scratch + "/origin.git", binary: scratch + "/bin/slackgate"}
		p.commit = shell(t, harness.Root(), `
			git init --quiet --bare "$1"
			export GIT_DIR=$1 GIT_WORK_TREE=.
			git add --all
			git -c user.name=test -c user.email=test@example.com commit --quiet --message Release
			git tag "$2"
			git rev-parse HEAD`, scratch+"/origin.git", tag)
		shell(t, p.clone(t), `GOBIN=$1 go install -ldflags=-w ./cmd/slackgate`, filepath.Dir(p.binary))
		shared.published = p
	})
	if shared.binary == "" {
		t.Fatal("the build failed in another test")
	}
	return shared.published
}

func (p published) clone(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	shell(t, dir, `git clone --quiet "$1" .`, p.url)
	return dir
}

func mustHave(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	harness.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	harness.Check(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func readFile(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(path...))
	harness.Check(t, err)
	return string(text)
}
