package file

import (
	"strings"
	"syscall"
	"testing"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/forward/sink/sinktest"
	"github.com/slackgate/slackgate/test/harness"
)

// A limit on the size of this process's files stops a write halfway, as a full disk does.
func TestFailedWriteLeavesNoHalfLine(t *testing.T) {
	s, path := open(t, Settings{})
	sinktest.Deliver(t, s, events("1")...)
	batch := events("2", `"`+strings.Repeat("x", 2<<20)+`"`)

	var usual syscall.Rlimit
	harness.Check(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	harness.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: usual.Max}))
	outcomes := sinktest.Send(t, s, batch...)
	harness.Check(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	for _, outcome := range outcomes {
		sinktest.Want(t, outcome, sink.Unreachable, "file too large")
	}
	wantFile(t, path, "1\n")
	sinktest.Deliver(t, s, batch...)
	wantFile(t, path, "1\n2\n"+string(batch[1].JSON)+"\n")
}
