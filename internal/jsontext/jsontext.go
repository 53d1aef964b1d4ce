// Package jsontext appends strings to JSON that is being written by hand.
package jsontext

import "unicode/utf8"

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte {
	return append(AppendEscaped(append(dst, '"'), s), '"')
}

// AppendUTF8 is AppendString for bytes that are known to be valid UTF-8.
func AppendUTF8(dst, text []byte) []byte {
	return append(escape(append(dst, '"'), text), '"')
}

// AppendEscaped appends s as the inside of a JSON string. It escapes only what
// JSON requires, and replaces invalid UTF-8 with U+FFFD.
func AppendEscaped(dst []byte, s string) []byte {
	if !utf8.ValidString(s) {
		s = string([]rune(s))
	}
	return escape(dst, s)
}

func escape[T string | []byte](dst []byte, text T) []byte {
	const hex = "0123456789abcdef"
	from := 0
	for i := range len(text) {
		c := text[i]
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, from = append(dst, text[from:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(dst, text[from:]...)
}
