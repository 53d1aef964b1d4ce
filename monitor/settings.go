// Package monitor knows the state of every job. It publishes that as a status
// and as Prometheus metrics, and turns changes of it into alerts.
package monitor

import (
	"cmp"
	"os"
	"time"

	"github.com/slackgate/slackgate/internal/setting"
)

const (
	defaultInterval   = time.Minute
	minInterval       = 10 * time.Millisecond
	defaultBacklogAge = 5 * time.Minute
)

// Settings is the config's monitor section.
type Settings struct {
	// Interval is the time between two checks of every job. Default: 60s.
	Interval time.Duration `yaml:"interval"`
	// ClusterID names this instance in alerts. Default: the host's name.
	ClusterID string `yaml:"cluster_id"`
	// BacklogAge is how long an event may wait for a sink before that raises
	// an alert. Default: 5m.
	BacklogAge time.Duration `yaml:"backlog_age"`
}

// Validate reports what is wrong with the settings.
func (s *Settings) Validate() setting.Problems {
	var problems setting.Problems
	if s.Interval != 0 && s.Interval < minInterval {
		problems.Add("interval", "must be at least %s; 60s is the default", minInterval)
	}
	if s.BacklogAge < 0 {
		problems.Add("backlog_age", "must be a positive duration, such as 5m")
	}
	return problems
}

func (s *Settings) withDefaults() Settings {
	host, _ := os.Hostname() // without one, the program's name will do
	return Settings{
		Interval:   cmp.Or(s.Interval, defaultInterval),
		ClusterID:  cmp.Or(s.ClusterID, host, "slackgate"),
		BacklogAge: cmp.Or(s.BacklogAge, defaultBacklogAge),
	}
}
