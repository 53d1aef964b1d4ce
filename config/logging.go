package config

import (
	"slices"
	"strings"
)

// Logging is read apart from the rest, and from the environment alone, because
// sources and sinks are built with the logger. An empty field is left to the
// place where the log goes.
type Logging struct {
	// Level is debug, info, warn or error.
	Level string
	// Format is text or json.
	Format string
}

// LoadLogging reads the log's variables. Its error is a Problems.
func LoadLogging() (Logging, error) {
	var problems Problems
	read := func(name, value string, allowed ...string) string {
		value = strings.ToLower(strings.TrimSpace(value))
		value = strings.NewReplacer("warning", "warn", "console", "text").Replace(value)
		if value != "" && !slices.Contains(allowed, value) {
			problems = append(problems, Problem{Key: name, Message: choose(allowed)})
		}
		return value
	}
	env := readEnvironment()
	logging := Logging{
		Level:  read("SLACKGATE_LOG_LEVEL", env.LogLevel, "debug", "info", "warn", "error"),
		Format: read("SLACKGATE_LOG_FORMAT", env.LogFormat, "text", "json"),
	}
	if problems != nil {
		return Logging{}, problems
	}
	return logging, nil
}
