//go:build real

package deploy

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os/exec"
	"testing"

	"github.com/goccy/go-yaml"
	"github.com/tidwall/gjson"

	"github.com/slackgate/slackgate/test/harness"
)

var chart = harness.Root() + "/deploy/helm/slackgate"

const (
	release    = "slackgate"
	withSecret = "--set=slack.signingSecret=" + harness.Secret
	withAll    = "--values=testdata/full.yaml"
)

// helm returns a command that knows no cluster but one given by a flag.
func helm(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.Command(harness.Tool(t, "helm"), args...)
	cmd.Env = []string{"HOME=" + t.TempDir()}
	return cmd
}

func withValues(t *testing.T, text string) string {
	return "--values=" + writeFile(t, t.TempDir()+"/values.yaml", text)
}

// manifest holds Kubernetes objects by kind and name, as in "Service/slackgate".
type manifest map[string]gjson.Result

func render(t *testing.T, flags ...string) manifest {
	t.Helper()
	// Not harness.Run, which would log the whole manifest beside any later failure.
	text, err := helm(t, append([]string{"template", release, chart}, flags...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("helm template %q: %v\n%s", flags, err, text)
	}
	objects := manifest{}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var fields map[string]any
		err := decoder.Decode(&fields)
		if errors.Is(err, io.EOF) {
			return objects
		}
		harness.Check(t, err)
		asJSON, err := json.Marshal(fields)
		harness.Check(t, err)
		object := gjson.ParseBytes(asJSON)
		objects[object.Get("kind").Str+"/"+object.Get("metadata.name").Str] = object
	}
}

// pod returns the template of the gateway's pods.
func (m manifest) pod() gjson.Result { return m["StatefulSet/"+release].Get("spec.template") }

func texts(list gjson.Result) []string { return harness.Map(list.Array(), gjson.Result.String) }
