package config

import (
	"cmp"
	"os"

	"github.com/slackgate/slackgate/internal/secret"
)

// Load reads the environment and the file. Its error is a Problems.
func Load(opts Options) (*Config, error) {
	process, err := LoadProcess(opts.File)
	return &Config{Process: process, File: opts.File}, err
}

// LoadProcess reads only the settings of the server as a whole, so that a
// running server can be reached whatever is wrong with sources, sinks or routes.
func LoadProcess(string) (Process, error) {
	p := defaultProcess()
	p.AdminAddr = cmp.Or(os.Getenv("SLACKGATE_ADMIN_ADDR"), p.AdminAddr)
	p.DataDir = cmp.Or(os.Getenv("SLACKGATE_DATA_DIR"), p.DataDir)
	p.AdminToken = secret.Text(os.Getenv("SLACKGATE_ADMIN_TOKEN"))
	return p, nil
}
