//go:build real

package harness

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// installed returns a path below ToolsDir, which must exist.
func installed(t testing.TB, name string) string {
	t.Helper()
	path := filepath.Join(ToolsDir(), name)
	if _, err := os.Stat(path); err != nil {
		t.Fatalf("%v: run .ci/install", err)
	}
	return path
}

// Tool returns the path of a program that .ci/install provides, such as helm, promtool or nginx.
func Tool(t testing.TB, name string) string {
	t.Helper()
	tools := ToolsDir()
	for _, candidate := range []string{tools + "/conda/bin/" + name, tools + "/bin/" + name, name, "/usr/sbin/" + name} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run .ci/install", name)
	return ""
}

// Python returns a command for the Python that has the packages of .ci/tools/requirements.txt.
func Python(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(installed(t, "python/bin/python"), args...)
	cmd.Env = append(os.Environ(), "PYTHONUNBUFFERED=1", "PYTHONDONTWRITEBYTECODE=1")
	return cmd
}

// NodeModules returns the node_modules folder made from .ci/tools/package.json.
func NodeModules(t testing.TB) string {
	t.Helper()
	return installed(t, "node/node_modules")
}

// Node returns a command for Node.js in which require finds NodeModules.
func Node(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.Command(Tool(t, "node"), args...)
	cmd.Env = append(os.Environ(), "NODE_PATH="+NodeModules(t))
	return cmd
}

// KafkaTool returns a command for a class of Kafka's, such as "org.apache.kafka.tools.ConsoleProducer".
func KafkaTool(t testing.TB, class string, args ...string) *exec.Cmd {
	t.Helper()
	quickAndSmall := []string{"-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"}
	classPath := []string{"-cp", filepath.Join(installed(t, "kafka"), "*"), class}
	return exec.Command(Tool(t, "java"), append(append(quickAndSmall, classPath...), args...)...)
}
