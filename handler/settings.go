package handler

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/slackgate/slackgate/internal/secret"
	"github.com/slackgate/slackgate/internal/setting"
)

// DefaultPath is where a source listens unless its settings say otherwise.
const DefaultPath = "/slack/events"

var plainPath = regexp.MustCompile(`^/[\w.~/-]*$`)

// Settings describe one Slack app.
type Settings struct {
	// Path is where the app's events, commands and interactions are posted:
	// one path or several. The default is /slack/events.
	Path []string `yaml:"path"`
	// SigningSecrets holds the app's Signing Secret, and during a rotation the
	// other one too. It is required.
	SigningSecrets []secret.Text `yaml:"signing_secrets"`
	// AnswerFrom names the sink whose reply to a command or interaction is
	// passed back to Slack. The default is the source's only sink with
	// "sign: slack"; without one, the answer is empty.
	AnswerFrom string `yaml:"answer_from"`
}

// Paths returns the paths that the source listens on, without trailing slashes.
func (s *Settings) Paths() []string {
	if len(s.Path) == 0 {
		return []string{DefaultPath}
	}
	var paths []string
	for _, p := range s.Path {
		if p = path.Clean(p); !slices.Contains(paths, p) {
			paths = append(paths, p)
		}
	}
	return paths
}

// Validate reports what is wrong with the settings.
func (s *Settings) Validate() setting.Problems {
	var problems setting.Problems
	for i, p := range s.Path {
		key := fmt.Sprintf("path.%d", i)
		switch clean := path.Clean(p); {
		case !plainPath.MatchString(p) || strings.TrimSuffix(p, "/") != strings.TrimSuffix(clean, "/"):
			problems.Add(key, "write a path such as %s: no host, and only letters, digits and - _ . ~ between its slashes", DefaultPath)
		case clean == HealthPath || clean == ReadyPath:
			problems.Add(key, "%s is a probe; choose a path such as %s", clean, DefaultPath)
		}
	}
	if len(s.SigningSecrets) == 0 {
		problems.Add("signing_secrets", "is required: copy the Signing Secret from the app's Basic Information page")
	}
	for i, text := range s.SigningSecrets {
		if mistake := secretMistake(text.Reveal()); mistake != "" {
			problems.Add(fmt.Sprintf("signing_secrets.%d", i), "%s: copy the Signing Secret from the app's Basic Information page", mistake)
		}
	}
	return problems
}

// secretMistake spots the slips that would otherwise show only as a 401 for
// every event.
func secretMistake(text string) string {
	switch {
	case text == "":
		return "is empty"
	case strings.HasPrefix(text, "xoxb-"), strings.HasPrefix(text, "xoxp-"), strings.HasPrefix(text, "xapp-"):
		return "is a Slack token, not a signing secret"
	case strings.TrimFunc(text, isWrapping) != text:
		return "starts or ends with a space, a quote or an invisible character"
	}
	return ""
}

func isWrapping(r rune) bool {
	return unicode.IsSpace(r) || !unicode.IsPrint(r) || unicode.Is(unicode.Quotation_Mark, r)
}
