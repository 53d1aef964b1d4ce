// Package folder is the source that watches a folder for CSV files and makes
// an event of each row.
package folder

import (
	"cmp"
	"path/filepath"
	"strings"
	"time"

	"github.com/slackgate/slackgate/internal/setting"
	"github.com/slackgate/slackgate/source"
	"github.com/slackgate/slackgate/source/folder/table"
)

// What becomes of a file once its rows are in the journal.
const (
	afterKeep   = "keep"
	afterMove   = "move"
	afterDelete = "delete"
)

const (
	defaultPattern = "*.csv"
	defaultSettle  = time.Second
)

// Settings configure a source of type folder.
type Settings struct {
	// Path is the folder to watch. Folders inside it are not read.
	Path setting.InputPath `yaml:"path"`
	// Pattern picks files by name, in any letter case. The default is "*.csv".
	Pattern string `yaml:"pattern"`
	// After is what becomes of a file that has been read: "keep" (the default),
	// "move" (into the folder "done" inside Path) or "delete".
	After string `yaml:"after"`
	// Settle is how long a file must stay unchanged before it is read. The
	// default is 1s.
	Settle time.Duration `yaml:"settle"`

	table.Settings `yaml:",inline"`
}

// Build implements source.Settings.
func (s *Settings) Build(env source.Env) (source.Source, setting.Problems) {
	problems := s.Validate()
	if s.Path == "" {
		problems.Add("path", "name the folder to watch, such as ./inbox")
	}
	if _, err := filepath.Match(s.Pattern, ""); err != nil || strings.Contains(s.Pattern, "/") {
		problems.Add("pattern", `write a pattern for file names without their folder, such as "loans-*.csv"`)
	}
	switch s.After {
	case "", afterKeep, afterMove, afterDelete:
	default:
		problems.Add("after", "write keep, move or delete")
	}
	if s.Settle < 0 {
		problems.Add("settle", "write a duration above zero, such as 5s")
	}
	if len(problems) > 0 {
		return nil, problems
	}
	settings := *s
	settings.After = cmp.Or(s.After, afterKeep)
	settings.Settle = cmp.Or(s.Settle, defaultSettle)
	return &Source{name: env.Name, log: env.Log, settings: settings}, nil
}
