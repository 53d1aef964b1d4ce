package harness

import (
	"cmp"
	"os"
	"path/filepath"
)

// ToolsDir returns the folder that .ci/install fills.
func ToolsDir() string {
	cache := cmp.Or(os.Getenv("XDG_CACHE_HOME"), filepath.Join(os.Getenv("HOME"), ".cache"))
	return cmp.Or(os.Getenv("SLACKGATE_TEST_TOOLS"), filepath.Join(cache, "slackgate-test"))
}
