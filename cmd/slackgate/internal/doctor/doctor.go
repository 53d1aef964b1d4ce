// Package doctor finds out what would keep events from arriving, without
// storing or delivering any.
package doctor

import (
	"context"
	"sync"
	"time"
)

const partTimeout = 10 * time.Second

// Verdict is how a check went.
type Verdict string

// A warning is worth a look; only a failure loses or refuses events.
const (
	OK      Verdict = "ok"
	Warning Verdict = "warning"
	Failure Verdict = "failed"
)

// Finding is the result of one check.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Check   string  `json:"check"`
	Detail  string  `json:"detail"`
	// Fix is empty if all is well, or if Detail names the fix itself.
	Fix string `json:"fix,omitempty"`
}

// Part is a source or a sink.
type Part struct {
	Name, Target string
	// Check's error names the fix.
	Check func(context.Context) error
}

// Parts checks all the parts at once, so that one which hangs delays no other.
func Parts(ctx context.Context, parts []Part) []Finding {
	ctx, cancel := context.WithTimeout(ctx, partTimeout)
	defer cancel()
	findings := make([]Finding, len(parts))
	var checks sync.WaitGroup
	for i, part := range parts {
		checks.Go(func() {
			findings[i] = Finding{OK, part.Name, part.Target, ""}
			if err := part.Check(ctx); err != nil {
				findings[i] = Finding{Failure, part.Name, err.Error(), ""}
			}
		})
	}
	checks.Wait()
	return findings
}
