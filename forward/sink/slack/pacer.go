package slack

import (
	"maps"
	"sync"
	"time"
)

// Slack takes one message a second in a channel, and tolerates short bursts.
const (
	interval = time.Second
	burst    = 3
)

// pacer keeps each channel within Slack's rate, and forgets the idle ones.
type pacer struct {
	mu sync.Mutex
	// busyUntil is when a channel's posts so far would have ended, at one an interval.
	busyUntil map[string]time.Time
	swept     time.Time
}

func newPacer() *pacer { return &pacer{busyUntil: map[string]time.Time{}} }

// take uses up one post, or returns how long it is until the next may go.
func (p *pacer) take(channel string, now time.Time) (wait time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if now.Sub(p.swept) > time.Minute {
		maps.DeleteFunc(p.busyUntil, func(_ string, until time.Time) bool { return until.Before(now) })
		p.swept = now
	}
	ahead := max(p.busyUntil[channel].Sub(now), 0)
	if wait = ahead - (burst-1)*interval; wait > 0 {
		return wait
	}
	p.busyUntil[channel] = now.Add(ahead + interval)
	return 0
}

// hold lets nothing go before the given time, and no burst then.
func (p *pacer) hold(channel string, until time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busyUntil[channel] = until.Add((burst - 1) * interval)
}
