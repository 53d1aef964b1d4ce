// Package placeholder compiles and fills in the templates among a sink's settings.
package placeholder

import (
	"errors"
	"fmt"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/internal/setting"
	"github.com/slackgate/slackgate/template"
)

// Compile compiles the setting at key. It returns nil if the setting is empty,
// or has a mistake, which it adds to problems.
func Compile(key string, source template.Source, context template.Context, problems *setting.Problems) *template.Template {
	if source == "" {
		return nil
	}
	compiled, err := template.Compile(source, context)
	if err != nil {
		problem, ok := errors.AsType[setting.Problem](err)
		if !ok {
			problem.Message = err.Error()
		}
		problem.Key = key
		*problems = append(*problems, problem)
		return nil
	}
	return compiled
}

// Fill renders a template that may be nil. Its error names the setting.
func Fill(key string, t *template.Template, e *event.Event) (string, error) {
	if t == nil {
		return "", nil
	}
	text, err := t.Render(e)
	if err != nil {
		return "", fmt.Errorf("%s: %w", key, err)
	}
	return string(text), nil
}
