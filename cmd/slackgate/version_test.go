package main

import (
	"runtime/debug"
	"testing"
)

func TestVersionHoweverItWasBuilt(t *testing.T) {
	const pseudo = "v0.0.0-20260102030405-0123456789ab"
	inGit := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}}
	for name, c := range map[string]struct {
		version, commit, module string
		settings                []debug.BuildSetting
		want                    [2]string
	}{
		"release":              {"1.2.3", "def", "v9.9.9", inGit, [2]string{"1.2.3", "def"}},
		"go build in a clone":  {"", "", "v1.2.3+dirty", inGit, [2]string{"v1.2.3+dirty", "abc"}},
		"go install at commit": {"", "", pseudo, nil, [2]string{pseudo, "0123456789ab"}},
		"go run":               {"", "", "(devel)", nil, [2]string{"devel", "unknown"}},
	} {
		b := describeBuild(c.version, c.commit, "$Format:…$", &debug.BuildInfo{Main: debug.Module{Version: c.module}, Settings: c.settings})
		if got := [2]string{b.Version, b.Commit}; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
	if b := describeBuild("", "", "abc v1.2.3", &debug.BuildInfo{}); b.Version != "v1.2.3" || b.Commit != "abc" {
		t.Errorf("go build in a source archive: got %+v", b)
	}
}
