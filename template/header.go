package template

import (
	"strings"
	"unicode"

	"github.com/slackgate/slackgate/internal/setting"
)

func (t *Template) forHeader() error {
	t.trimSpace()
	for _, text := range t.literals {
		if strings.ContainsAny(text, "\r\n\x00") {
			return setting.Problem{Message: "this must be one line; remove the line break"}
		}
	}
	t.escapeAll(asText(func(dst []byte, text string) []byte {
		return append(dst, strings.Map(withinLine, strings.ReplaceAll(text, "\r\n", "\n"))...)
	}))
	return nil
}

func withinLine(r rune) rune {
	if unicode.IsControl(r) || r == '\u2028' || r == '\u2029' {
		return ' '
	}
	return r
}

// trimSpace drops the space around the template, such as the line break that ends a YAML block.
func (t *Template) trimSpace() {
	last := len(t.literals) - 1
	t.literals[0] = strings.TrimLeftFunc(t.literals[0], unicode.IsSpace)
	t.literals[last] = strings.TrimRightFunc(t.literals[last], unicode.IsSpace)
}
