//go:build real

package deploy

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

// standIns makes the Dockerfile's two base images without a registry: an empty
// one, and one into which a build mounts this machine's Go and Git.
const standIns = `
	go=$("$@" from scratch)
	"$@" copy "$go" "$BUSYBOX" /bin/busybox
	"$@" run "$go" /bin/busybox --install -s /bin
	"$@" run "$go" mkdir -p /tmp
	"$@" config --env PATH=/usr/local/go/bin:/usr/bin:/bin --env HOME=/root \
		--env GOMODCACHE=/modules --env GOCACHE=/cache --env GOPROXY=off "$go"
	"$@" commit --quiet --rm "$go" go
	"$@" commit --quiet --rm "$("$@" from scratch)" base`

// buildah is the command line of a Buildah that has its own storage and needs no container runtime.
type buildah []string

func newBuildah(t *testing.T) buildah {
	dir := t.TempDir()
	b := buildah{"env", "BUILDAH_ISOLATION=chroot", harness.Tool(t, "buildah"), "--storage-driver", "vfs", "--root", dir + "/root", "--runroot", dir + "/run"}
	shell(t, dir, "BUSYBOX=$1; shift"+standIns, append([]string{harness.Tool(t, "busybox")}, b...)...)
	// Only Buildah can delete files of the image's user, unless we are root.
	t.Cleanup(func() { shell(t, dir, `"$@" rm --all; "$@" rmi --all --force`, b...) })
	return b
}

func (b buildah) with(args ...string) []string { return slices.Concat(b, args) }

func (b buildah) must(t *testing.T, args ...string) string {
	t.Helper()
	return shell(t, "", `"$@"`, b.with(args...)...)
}

// build builds the Dockerfile as the image "slackgate", and returns a container of it.
func (b buildah) build(t *testing.T, context string, flags ...string) (container string) {
	t.Helper()
	b.must(t, slices.Concat([]string{
		"build", "--pull-never", "--format", "docker", "--tag", "slackgate", "--file", harness.Root() + "/Dockerfile",
		"--build-arg", "BUILD_IMAGE=localhost/go", "--build-arg", "BASE_IMAGE=localhost/base",
	}, flags, []string{context})...)
	return b.must(t, "from", "--pull-never", "slackgate")
}

func toolchainMounts(t *testing.T) []string {
	goEnv := func(name string) string { return shell(t, harness.Root(), `go env "$1"`, name) }
	flags := []string{
		"-v", goEnv("GOROOT") + ":/usr/local/go:ro", "-v", goEnv("GOMODCACHE") + ":/modules:ro", "-v", goEnv("GOCACHE") + ":/cache",
		"-v", harness.Tool(t, "git") + ":/usr/bin/git:ro",
	}
	for _, libraries := range []string{"/lib", "/lib64"} {
		if _, err := os.Stat(libraries); err == nil {
			flags = append(flags, "-v", libraries+":"+libraries+":ro")
		}
	}
	return flags
}

func TestImage(t *testing.T) {
	t.Parallel()
	p := publish(t)
	for name, build := range map[string]func(*testing.T, buildah) string{
		"from source": func(t *testing.T, b buildah) string { return b.build(t, p.clone(t), toolchainMounts(t)...) },
		"as a release builds it": func(t *testing.T, b buildah) string {
			return b.build(t, filepath.Dir(p.binary), "--target", "prebuilt")
		},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBuildah(t)
			container := build(t, b)
			mustHave(t, b.must(t, "run", container, "--", "slackgate", "version"), tag+" (commit "+p.commit)
			checkImage(t, b, container)
		})
	}
}

func checkImage(t *testing.T, b buildah, container string) {
	var image struct {
		Docker struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
				Healthcheck     struct{ Test []string }
				Labels          map[string]string
				Volumes         map[string]struct{}
			}
		}
	}
	harness.Check(t, json.Unmarshal([]byte(b.must(t, "inspect", "--type", "image", "slackgate")), &image))
	config := image.Docker.Config
	if _, volume := config.Volumes["/data"]; !volume || config.User != "65532:65532" || config.Labels["org.opencontainers.image.source"] == "" {
		t.Errorf("the image's config is %+v", config)
	}
	run := func(flags, command []string) *exec.Cmd {
		line := b.with(slices.Concat([]string{"run"}, flags, []string{container, "--"}, command)...)
		return exec.Command(line[0], line[1:]...)
	}
	health := config.Healthcheck.Test[1:] // after "CMD"
	mustHave(t, harness.Run(t, run(nil, health)).Stderr, "no server answers")

	mainJob(t, func(env []string) *exec.Cmd {
		var flags []string
		for _, variable := range env {
			flags = append(flags, "--env", variable)
		}
		return run(flags, slices.Concat(config.Entrypoint, config.Cmd))
	}, func() {
		mustHave(t, harness.MustRun(t, run(nil, health)), "ready")
	})
}
