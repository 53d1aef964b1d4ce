package kafka

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/slackgate/slackgate/internal/setting"
)

const (
	startLatest   = "latest"
	startEarliest = "earliest"
)

// start is where a new group begins. Its zero value is the topic's end.
type start struct {
	earliest bool
	at       time.Time
	age      time.Duration
}

func parseStart(text string) (start, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case startLatest:
		return start{}, nil
	case startEarliest:
		return start{earliest: true}, nil
	}
	if age, ok := setting.ParseDuration(text); ok && age > 0 {
		return start{age: age}, nil
	}
	stamp := strings.Replace(strings.ToUpper(text), " ", "T", 1)
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} {
		if at, err := time.Parse(layout, stamp); err == nil {
			return start{at: at}, nil
		}
	}
	return start{}, errors.New("write latest, earliest, an age such as 24h, a date such as 2026-01-31, " +
		"or a time with its zone, such as 2026-01-31T09:00:00Z")
}

// fixed reports whether the start means the same records whenever it is asked.
func (s start) fixed() bool { return s.earliest || !s.at.IsZero() }

// offsets asks where the start lies in each partition.
func (s start) offsets(ctx context.Context, admin *kadm.Client, topic string) (kadm.Offsets, error) {
	var (
		listed kadm.ListedOffsets
		err    error
	)
	if s.age > 0 {
		s.at = time.Now().Add(-s.age)
	}
	switch {
	case s.earliest:
		listed, err = admin.ListStartOffsets(ctx, topic)
	case s.at.IsZero():
		// The end of the log would skip the records of an open transaction.
		listed, err = admin.ListCommittedOffsets(ctx, topic)
	default:
		// Kafka reads a negative time as a name for one end of the log.
		listed, err = admin.ListOffsetsAfterMilli(ctx, max(s.at.UnixMilli(), 0), topic)
	}
	if err == nil {
		err = listed.Error()
	}
	return listed.Offsets(), err
}
