package asyncapi

import (
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// YAML returns the document with its keys in the order of the JSON. It is
// written here because goccy/go-yaml leaves strings such as 1e3, = and "? a"
// unquoted, and a CSV's columns can have any name.
func (d *Document) YAML() (string, error) {
	text, err := json.Marshal(d)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	writeBlock(&out, gjson.ParseBytes(text), "")
	return out.String(), nil
}

// writeBlock writes an object or array whose first line is already indented.
func writeBlock(out *strings.Builder, block gjson.Result, indent string) {
	lead, inner := "", indent+"  "
	for key, value := range block.ForEach {
		out.WriteString(lead)
		lead = indent
		gap := " "
		if block.IsArray() {
			out.WriteString("-")
		} else {
			out.WriteString(scalar(key) + ":")
			gap = "\n" + inner
		}
		// The JSON is compact, so what has two bytes is empty.
		if value.Type == gjson.JSON && len(value.Raw) > 2 {
			out.WriteString(gap)
			writeBlock(out, value, inner)
		} else {
			out.WriteString(" " + scalar(value) + "\n")
		}
	}
}

var (
	plainText = regexp.MustCompile(`^[A-Za-z$]([\w .,;/'()+-]*[\w.)])?$`)
	keyword   = regexp.MustCompile(`^(?i:y|n|yes|no|on|off|true|false|null)$`)
)

func scalar(value gjson.Result) string {
	switch {
	case value.Type != gjson.String:
		return value.Raw
	case plainText.MatchString(value.Str) && !keyword.MatchString(value.Str):
		return value.Str
	default:
		// Go's escapes are all YAML's too.
		return strconv.Quote(value.Str)
	}
}
