package handler

import (
	"sync"
	"time"

	"go.uber.org/zap"
)

const refusalLogInterval = 10 * time.Second

// refusalLog logs refused requests, at most once an interval for each result,
// so that a flood of one kind neither fills the log nor hides another kind.
type refusalLog struct {
	log *zap.Logger

	mu    sync.Mutex
	kinds [len(results)]struct {
		logged time.Time
		since  int
	}
}

func (l *refusalLog) note(result Result, cause error, now time.Time) {
	count := l.due(result, now)
	if count == 0 {
		return
	}
	l.log.Warn("refused a request",
		zap.Int("status", result.Status()), zap.Stringer("result", result),
		zap.String("cause", cause.Error()), zap.Int("requests", count))
}

// due counts a request. If a line is due, it returns how many that stands for.
func (l *refusalLog) due(result Result, now time.Time) (count int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	kind := &l.kinds[result]
	kind.since++
	if now.Sub(kind.logged) >= refusalLogInterval {
		count, kind.since, kind.logged = kind.since, 0, now
	}
	return count
}
