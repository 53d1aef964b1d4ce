package handler

import (
	"fmt"
	"hash/crc32"
	"net/http"
	"time"

	"github.com/slackgate/slackgate/event"
)

// Result is how a request to a Slack path ended. The set is closed, so its
// names are fit for a metric's label.
type Result uint8

const (
	// Stored means that a new event is on disk.
	Stored Result = iota
	// Repeat means that the event was on disk already.
	Repeat
	// Control is a url_verification or an ssl_check, answered and not stored.
	Control
	// Unanswered is a command or interaction that was stored, but to which the
	// app gave no reply in time.
	Unanswered
	// BadSignature means that no secret matches.
	BadSignature
	// Stale is a right signature with a timestamp too far from our clock.
	Stale
	// Unsigned means that the signature's headers are missing or garbled.
	Unsigned
	// Malformed is a signed body that cannot be parsed.
	Malformed
	// TooLarge is a body over event.MaxSize.
	TooLarge
	// Incomplete is a body that did not arrive whole and in time.
	Incomplete
	// Busy is a large body, not yet verified, that was dropped to free memory.
	Busy
	// Unavailable is a good request that the journal did not take in time.
	Unavailable
)

var results = [...]struct {
	name   string
	status int
}{
	Stored:       {"stored", http.StatusOK},
	Repeat:       {"repeat", http.StatusOK},
	Control:      {"control", http.StatusOK},
	Unanswered:   {"unanswered", http.StatusBadGateway},
	BadSignature: {"bad signature", http.StatusUnauthorized},
	Stale:        {"stale", http.StatusUnauthorized},
	Unsigned:     {"unsigned", http.StatusUnauthorized},
	Malformed:    {"malformed", http.StatusBadRequest},
	TooLarge:     {"too large", http.StatusRequestEntityTooLarge},
	Incomplete:   {"incomplete", http.StatusRequestTimeout},
	Busy:         {"busy", http.StatusServiceUnavailable},
	Unavailable:  {"unavailable", http.StatusServiceUnavailable},
}

// Results lists every Result, so that counters can start at zero.
func Results() []Result {
	all := make([]Result, len(results))
	for i := range all {
		all[i] = Result(i)
	}
	return all
}

func (r Result) String() string { return results[r].name }

// Status is the HTTP status that goes with the result.
func (r Result) Status() int { return results[r].status }

// These headers of a refusal let a client find out what is wrong on the way.
const (
	// RefusalHeader carries the Result, which tells our refusals from a proxy's.
	RefusalHeader = "X-Slackgate-Refusal"
	// ReceivedHeader carries the Checksum of a body whose signature did not
	// match, which tells an altered body from a wrong secret.
	ReceivedHeader = "X-Slackgate-Received"
)

// Checksum is the value of ReceivedHeader for a body.
func Checksum(body []byte) string { return fmt.Sprintf("crc32=%08x", crc32.ChecksumIEEE(body)) }

// Observer hears of requests as they end. It is called from many goroutines
// and must not block.
type Observer interface {
	// Observe is told of every request to a Slack path.
	Observe(source string, result Result, took time.Duration)
	// Notice is told of a newly stored app_rate_limited, app_uninstalled or
	// tokens_revoked. It may keep e.
	Notice(e *event.Event)
}

type unobserved struct{}

func (unobserved) Observe(string, Result, time.Duration) {}
func (unobserved) Notice(*event.Event)                   {}
