package event

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

const (
	// MaxSize is the size of the largest request or record, in bytes.
	MaxSize = 4 << 20
	// MaxDepth is how deeply an event's objects and arrays may nest.
	MaxDepth = 256
)

// These errors quote none of the input, so they are fit for a log.
var (
	errEncoding = errors.New("not valid UTF-8")
	errSyntax   = errors.New("not valid JSON")
	errDepth    = fmt.Errorf("JSON nested more than %d levels deep", MaxDepth)
)

const whitespace = " \t\r\n"

// ValidJSON checks that b is one JSON value in UTF-8, no deeper than MaxDepth.
func ValidJSON(b []byte) error {
	if err := checkText(b); err != nil {
		return err
	}
	d := jx.DecodeBytes(b)
	if d.Skip() != nil || !atEnd(d) {
		return errSyntax
	}
	return nil
}

// checkText checks what the decoder does not: the encoding and the depth.
func checkText(b []byte) error {
	if !utf8.Valid(b) {
		return errEncoding
	}
	// Counting is far quicker than walking, and clears nearly every event.
	if bytes.Count(b, []byte("{"))+bytes.Count(b, []byte("[")) <= MaxDepth {
		return nil
	}
	for i, depth := 0, 0; i < len(b); i++ {
		switch b[i] {
		case '"':
			i = closingQuote(b, i)
		case '}', ']':
			depth--
		case '{', '[':
			if depth++; depth > MaxDepth {
				return errDepth
			}
		}
	}
	return nil
}

func atEnd(d *jx.Decoder) bool {
	return d.Next() == jx.Invalid && errors.Is(d.Skip(), io.EOF)
}

// closingQuote finds the end of the string that opens at b[open], or len(b).
func closingQuote(b []byte, open int) int {
	for i := open + 1; ; i++ {
		next := bytes.IndexByte(b[i:], '"')
		if next < 0 {
			return len(b)
		}
		i += next
		escapes := 0
		for b[i-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return i
		}
	}
}

// skipSpace returns the first position from i on that is not white space.
func skipSpace(b []byte, i int) int {
	for i < len(b) && b[i] <= ' ' {
		i++
	}
	return i
}

// AppendLine appends json to dst without its line breaks and the indentation
// that follows them. It adds no newline. Valid JSON has no raw line break
// inside a string, so no value changes.
func AppendLine(dst, json []byte) []byte {
	if bytes.IndexByte(json, '\n') < 0 && bytes.IndexByte(json, '\r') < 0 {
		return append(dst, json...)
	}
	for {
		i := bytes.IndexAny(json, "\r\n")
		if i < 0 {
			return append(dst, json...)
		}
		dst = append(dst, json[:i]...)
		json = json[skipSpace(json, i):]
	}
}
