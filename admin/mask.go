package admin

import (
	"regexp"
	"strings"

	"github.com/slackgate/slackgate/event"
)

// Replies, errors and undecodable input are free text: a credential in them may
// be cut short, escaped, form-encoded or quoted without its name.
var (
	namedCredential = regexp.MustCompile(`(?i)((?:token|response_url|trigger_id|secret|interactivity_pointer|permalink_public)` +
		`(?:\\*["']|&quot;|%22)?\s*(?:[:=]|%3A)\s*(?:\\*["']|&quot;|%22)?)(?:[^\s"'&,;<>{}\\]|\\+/)+`)
	slackURL   = regexp.MustCompile(`(?i)(hooks\.slack(?:-gov)?\.com|slack-files\.com)(?:(?:\\*/|%2F)[\w-]+)+`)
	slackToken = regexp.MustCompile(`(?:xox[a-z]|xapp|xwfp)-[\w.-]+`)
	triggerID  = regexp.MustCompile(`\d{6,}\.\d{6,}\.[0-9a-f]{4,}`)
	word       = regexp.MustCompile(`[\w.-]{8,}`)
)

// maskText masks whatever has the name or the look of a credential.
func maskText(text string) string {
	text = namedCredential.ReplaceAllString(text, "${1}"+event.Mask)
	text = slackURL.ReplaceAllString(text, "${1}/"+event.Mask)
	text = slackToken.ReplaceAllLiteralString(text, event.Mask)
	return triggerID.ReplaceAllLiteralString(text, event.Mask)
}

// maskQuoted is maskText for a text that may quote e. It also masks the words
// that e has only inside its credentials, however they came to be quoted.
func maskQuoted(text string, e *event.Event) string {
	if masked := event.Masked(e); text != "" && masked != e {
		hidden := map[string]bool{}
		for _, w := range word.FindAll(e.JSON, -1) {
			hidden[strings.Trim(string(w), ".")] = true
		}
		for _, w := range word.FindAll(masked.JSON, -1) {
			delete(hidden, strings.Trim(string(w), "."))
		}
		delete(hidden, "hooks.slack.com") // slackURL needs it to find the rest
		text = word.ReplaceAllStringFunc(maskText(text), func(w string) string {
			if hidden[strings.Trim(w, ".")] {
				return event.Mask
			}
			return w
		})
		return text
	}
	return maskText(text)
}
