package config

import (
	"time"

	"github.com/slackgate/slackgate/internal/secret"
	"github.com/slackgate/slackgate/internal/setting"
)

// Process holds the settings of the server as a whole. Each can be a key at the
// top of the file or a SLACKGATE_ variable, which wins.
type Process struct {
	// Addr is where Slack's requests and the probes are served. Default ":3000".
	Addr string `yaml:"addr"`
	// AdminAddr is where the probes, metrics, API and inbox are served.
	// Default "127.0.0.1:3001".
	AdminAddr string `yaml:"admin_addr"`
	// AdminToken guards the API and the inbox. By default one is made at the
	// first start and kept in the data folder.
	AdminToken secret.Text `yaml:"admin_token"`
	// PublicURL is where Slack reaches this server, such as
	// "https://slack.example.com". It is used to print the Request URL.
	PublicURL string `yaml:"public_url"`
	// DataDir is the folder of the journal. Default "./data".
	DataDir string `yaml:"data_dir"`
	// Retention is how long delivered events stay for replay. Default 48h.
	Retention time.Duration `yaml:"retention"`
	// MinFree is the free disk space at which new events are refused.
	MinFree setting.Size `yaml:"min_free"`
	// DeadAfter is how long an event may keep failing at a working sink before
	// it becomes a dead letter. Default 15m.
	DeadAfter time.Duration `yaml:"dead_after"`
	// ShutdownDelay is how long the server goes on taking requests after
	// SIGTERM, while not ready, so that a load balancer can notice. Default 0s.
	ShutdownDelay time.Duration `yaml:"shutdown_delay"`
	// DrainTimeout is how long the backlog is delivered once intake has
	// stopped. What remains is delivered after the next start. Default 5s.
	DrainTimeout time.Duration `yaml:"drain_timeout"`
	// Monitor sets how jobs are watched for alerts.
	Monitor Monitor `yaml:"monitor"`
}

// Monitor sets how sources, routes and sinks are watched for alerts.
type Monitor struct {
	// Interval is the time between two checks. Default 60s.
	Interval time.Duration `yaml:"interval"`
	// ClusterID names this instance in alerts. Default: the host's name.
	ClusterID string `yaml:"cluster_id"`
}

func defaultProcess() Process {
	return Process{
		Addr:         ":3000",
		AdminAddr:    "127.0.0.1:3001",
		DataDir:      "data",
		DrainTimeout: 5 * time.Second,
		Monitor:      Monitor{Interval: time.Minute},
	}
}
