package event

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-faster/jx"
	"github.com/tidwall/gjson"
)

const maxFormFields = 1000

var (
	errFormEscape = errors.New("a form with a broken % escape")
	errFormFields = fmt.Errorf("a form with more than %d fields", maxFormFields)
	errFormShape  = errors.New("a form with neither a command nor one payload; send JSON as " + JSONType)
)

// field is one name=value of a form. raw is how it was sent.
type field struct{ raw, name, value string }

func splitForm(body []byte) ([]field, error) {
	if bytes.Count(body, []byte("&")) >= maxFormFields {
		return nil, errFormFields
	}
	var fields []field
	for raw := range strings.SplitSeq(string(body), "&") {
		rawName, rawValue, _ := strings.Cut(raw, "=")
		name, nameErr := url.QueryUnescape(rawName)
		value, valueErr := url.QueryUnescape(rawValue)
		if nameErr != nil || valueErr != nil {
			return nil, errFormEscape
		}
		fields = append(fields, field{raw, name, value})
	}
	return fields, nil
}

func joinForm(fields []field) []byte {
	var form []byte
	for i, f := range fields {
		if i > 0 {
			form = append(form, '&')
		}
		form = append(form, f.raw...)
	}
	return form
}

func named(name string) func(field) bool {
	return func(f field) bool { return f.name == name }
}

// IsSSLCheck reports whether a form is Slack's unsigned test of a certificate.
func IsSSLCheck(form []byte) bool {
	for pair := range bytes.SplitSeq(form, []byte("&")) {
		if string(pair) == "ssl_check=1" {
			return true
		}
	}
	return false
}

func (in Incoming) parseForm() (Event, error) {
	fields, err := splitForm(in.Body)
	if err != nil {
		return Event{}, err
	}
	fields = slices.DeleteFunc(fields, named("token"))
	payload := slices.IndexFunc(fields, named("payload"))
	switch {
	case payload >= 0 && !slices.ContainsFunc(fields[payload+1:], named("payload")):
		return in.parseInteraction(fields, &fields[payload])
	case payload < 0 && slices.ContainsFunc(fields, named("command")):
		return in.parseCommand(fields)
	}
	return Event{}, errFormShape
}

func (in Incoming) parseCommand(fields []field) (Event, error) {
	var json jx.Encoder
	json.ObjStart()
	for _, f := range fields {
		if f.raw != "" {
			json.FieldStart(f.name)
			json.Str(f.value)
		}
	}
	json.ObjEnd()
	var env envelope
	if err := env.parse(json.Bytes()); err != nil {
		return Event{}, err
	}
	e := in.describe(&env, SlackCommand)
	e.JSON, e.Form = json.Bytes(), joinForm(fields)
	return e, nil
}

func (in Incoming) parseInteraction(fields []field, payload *field) (Event, error) {
	json := []byte(payload.value)
	var env envelope
	if err := env.parse(json); err != nil {
		return Event{}, fmt.Errorf("a form whose payload is %w", err)
	}
	e := in.describe(&env, SlackInteraction)
	tokens := memberSpans(json, env.tokens)
	payload.raw = string(cut([]byte(payload.raw), encodedSpans(payload.raw, tokens)))
	e.JSON, e.Form = cut(json, tokens), joinForm(fields)
	return e, nil
}

// encodedSpans finds in raw, a name=value as it was sent, the spans of its
// decoded value. Encoding the value anew would change bytes that Slack chose.
func encodedSpans(raw string, decoded []span) []span {
	at, decodedAt := strings.IndexByte(raw, '=')+1, 0
	advance := func(to int) int {
		for ; decodedAt < to; decodedAt++ {
			if raw[at] == '%' {
				at += 2
			}
			at++
		}
		return at
	}
	encoded := make([]span, len(decoded))
	for i, s := range decoded {
		encoded[i] = span{advance(s.start), advance(s.end)}
	}
	return encoded
}

// SlackRequest returns the event as Slack would send it, less the token.
func SlackRequest(e *Event) (contentType string, body []byte) {
	switch {
	case !e.Kind.Interactive():
		return JSONType, e.JSON
	case e.Form != nil:
		return FormType, e.Form
	}
	return FormType, formOf(e.Kind, e.JSON)
}

func formOf(kind Kind, json []byte) []byte {
	if kind == SlackInteraction {
		return []byte("payload=" + url.QueryEscape(string(json)))
	}
	var fields []field
	for name, value := range gjson.ParseBytes(json).ForEach {
		fields = append(fields, field{raw: url.QueryEscape(name.String()) + "=" + url.QueryEscape(value.String())})
	}
	return joinForm(fields)
}
