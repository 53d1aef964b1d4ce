package jsontext

import (
	"testing"
	"unicode/utf8"
)

func TestOnlyWhatJSONRequiresIsEscaped(t *testing.T) {
	for text, want := range map[string]string{
		"":                `""`,
		"<@U1> & é 🚨":     `"<@U1> & é 🚨"`,
		`a"b\c`:           `"a\"b\\c"`,
		"\n\r\t\x00\x1f.": `"\n\r\t\u0000\u001f."`,
		"a\xff\xfe\"b":    "\"a\ufffd\ufffd\\\"b\"",
	} {
		if got := string(AppendString([]byte("x:"), text)); got != "x:"+want {
			t.Errorf("AppendString(%q) = %s, want x:%s", text, got, want)
		}
		if got := string(AppendUTF8(nil, []byte(text))); utf8.ValidString(text) && got != want {
			t.Errorf("AppendUTF8(%q) = %s, want %s", text, got, want)
		}
	}
}
