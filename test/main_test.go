// Package test holds the end-to-end tests, which run the real binary.
package test

import (
	"testing"

	"github.com/slackgate/slackgate/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
