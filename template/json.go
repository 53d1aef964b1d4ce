package template

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/slackgate/slackgate/internal/jsontext"
	"github.com/slackgate/slackgate/internal/setting"
)

// jsonPlace is where in a JSON document the text so far ends.
type jsonPlace struct {
	inString bool
	escaped  bool
	text     []byte // the open string, or else the last one
	key      string // the last key
}

func (p *jsonPlace) advance(literal string) {
	for _, c := range []byte(literal) {
		switch {
		case c == '"' && !p.inString:
			p.inString, p.text = true, nil
		case c == '"' && !p.escaped:
			p.inString = false
		case p.inString:
			p.text = append(p.text, c)
			p.escaped = c == '\\' && !p.escaped
		case c == ':':
			p.key = string(p.text)
		}
	}
}

func jsonEscaper(p jsonPlace) escaper {
	if p.inString {
		return asText(jsontext.AppendEscaped)
	}
	return appendJSON
}

// forJSON picks each placeholder's escaper, and proves with a sample that any
// values give valid JSON: z completes no escape, and null no other token.
func (t *Template) forJSON(choose func(jsonPlace) escaper) error {
	var place jsonPlace
	sample := []byte(t.literals[0])
	for i := range t.placeholders {
		place.advance(t.literals[i])
		t.placeholders[i].escape = choose(place)
		if place.inString {
			sample = append(sample, 'z')
		} else {
			sample = append(sample, "null"...)
		}
		sample = append(sample, t.literals[i+1]...)
	}
	return checkJSON(string(sample))
}

var quotedCharacter = regexp.MustCompile(`invalid character '.*?'( |$)`)

func checkJSON(sample string) error {
	err := json.Unmarshal([]byte(sample), new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return nil
	}
	cause := strings.TrimSpace(quotedCharacter.ReplaceAllString(syntax.Error(), "unexpected character "))
	return setting.Problem{
		Line:    lineAt(sample, max(int(syntax.Offset)-1, 0)),
		Message: "this cannot be valid JSON: " + cause + `; check the quotes, commas and brackets, as in {"text": "Hi ${name}", "count": ${count}}`,
	}
}
