package test

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

func TestDemoNeedsNothingAndLeavesNothing(t *testing.T) {
	t.Parallel()
	mine, scratch := harness.NewWebhook(t), t.TempDir()
	g := harness.New(t, harness.Options{
		Env:    harness.Env{"SLACK_SIGNING_SECRET": "", "SLACKGATE_WEBHOOK_URL": mine.URL, "TMPDIR": scratch},
		Config: "not: [even YAML",
	})
	shown := g.MustRun("demo")
	story := regexp.MustCompile(`(?s)401.*known already.*503.*keeps 3 events.*up again.*arrived.*5 events and 1 retry sent; the archive has 5, the bot 5`)
	if !story.MatchString(shown) || strings.Contains(shown, "\x1b") {
		t.Errorf("the demo printed:\n%s", shown)
	}
	left, _ := os.ReadDir(scratch)
	if _, err := os.Stat(g.Path("data")); err == nil || len(left) > 0 || len(mine.Attempts()) > 0 {
		t.Error("the demo left files behind, or used the user's own settings")
	}
}

func TestVersionAndUsage(t *testing.T) {
	t.Parallel()
	g := harness.New(t, harness.Options{})
	if got := g.MustRun("version"); !regexp.MustCompile(`^slackgate \S+ \(commit \w+, go1`).MatchString(got) || g.MustRun("--version") != got {
		t.Errorf("version printed %q", got)
	}
	if help := g.MustRun(); !strings.Contains(help, "demo") {
		t.Errorf("with no command, it printed:\n%s", help)
	}
	if typo := g.Run("verison"); typo.Code != 2 || !strings.Contains(typo.Stderr, `did you mean "version"`) {
		t.Errorf("a mistyped command gave %+v", typo)
	}
}
