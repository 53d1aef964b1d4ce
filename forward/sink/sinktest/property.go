package sinktest

import (
	"flag"
	"testing"

	"pgregory.net/rapid"

	"github.com/slackgate/slackgate/test/harness"
)

// Property checks a property on the same cases in every run, unless -rapid.seed picks others.
func Property(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		harness.Check(t, seed.Set("1"))
	}
	rapid.Check(t, property)
}
