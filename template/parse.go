package template

import (
	"encoding/json"
	"strings"

	"github.com/slackgate/slackgate/internal/jsontext"
	"github.com/slackgate/slackgate/internal/setting"
)

// parse splits src into literals and compiled placeholders.
func parse(src string) (*Template, error) {
	t := &Template{}
	var literal strings.Builder
	for at := 0; at < len(src); {
		switch rest := src[at:]; {
		case strings.HasPrefix(rest, "$${"):
			literal.WriteString("${")
			at += len("$${")
		case strings.HasPrefix(rest, "${"):
			code, length := cutPlaceholder(rest)
			if length == 0 {
				return nil, setting.Problem{Line: lineAt(src, at), Message: "a ${ is not closed; add the } or a missing quote, or write $${ for the characters themselves"}
			}
			p, err := newPlaceholder(strings.TrimSpace(code), lineAt(src, at))
			if err != nil {
				return nil, err
			}
			t.literals, t.placeholders = append(t.literals, literal.String()), append(t.placeholders, p)
			literal.Reset()
			at += length
		default:
			literal.WriteByte(src[at])
			at++
		}
	}
	t.literals = append(t.literals, literal.String())
	return t, nil
}

// cutPlaceholder returns the code and the length of the placeholder that text
// starts with. The length is 0 if it does not end.
func cutPlaceholder(text string) (code string, length int) {
	var depth int
	var quote byte
	for i := len("${"); i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\' && quote != '`':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'' || c == '`':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case c == '}':
			return text[len("${"):i], i + 1
		}
	}
	return "", 0
}

func newPlaceholder(code string, line int) (placeholder, error) {
	// Within a JSON string, people and encoders write the code's quotes as \".
	// No valid expression holds quotes and also reads as the inside of such a string.
	var unescaped string
	if strings.Contains(code, `\"`) && json.Unmarshal([]byte(`"`+code+`"`), &unescaped) == nil && !strings.ContainsAny(code, "'`") {
		code = unescaped
	}
	// A string or a default within the code may be a secret too.
	shown, _, _ := strings.Cut(quoted.ReplaceAllString(code, `"…"`), ":-")
	p := placeholder{label: "${" + strings.Join(strings.Fields(shown), " ") + "}", line: line}
	err := meantVariable(code)
	if err == nil {
		p.expression, err = CompileExpression(code)
	}
	if err != nil {
		return p, p.problem(err)
	}
	return p, nil
}

// AppendJSONString appends src as a JSON string whose placeholders stay as they are.
func AppendJSONString(dst []byte, src Source) []byte {
	dst = append(dst, '"')
	for rest := string(src); ; {
		literal, _, found := strings.Cut(rest, "${")
		dst = jsontext.AppendEscaped(dst, literal)
		if !found {
			return append(dst, '"')
		}
		rest = rest[len(literal):]
		_, length := cutPlaceholder(rest)
		if length == 0 || strings.HasSuffix(literal, "$") {
			length = len("${")
		}
		dst, rest = append(dst, rest[:length]...), rest[length:]
	}
}
