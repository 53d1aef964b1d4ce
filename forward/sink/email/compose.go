package email

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"mime"
	"net/mail"
	"regexp"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"
	gomail "github.com/wneessen/go-mail"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/forward/sink/internal/placeholder"
	"github.com/slackgate/slackgate/template"
)

// maxSubject, in characters, keeps a subject without spaces within SMTP's longest line.
const maxSubject = 250

// composer renders the subject into Message.Key, the text into Body and the HTML into To.
type composer struct {
	name                string
	from                *mail.Address
	to                  []*mail.Address
	subject, text, html *template.Template // nil if not set
}

func (c composer) Render(e *event.Event) (sink.Message, error) {
	if cameFromSlack(e) {
		c.subject, c.text, c.html = c.subject.UnescapingSlack(), c.text.UnescapingSlack(), c.html.UnescapingSlack()
	}
	subject, subjectErr := placeholder.Fill("subject", c.subject, e)
	text, textErr := placeholder.Fill("text", c.text, e)
	html, htmlErr := placeholder.Fill("html", c.html, e)
	if c.subject == nil {
		subject = defaultSubject(e)
	}
	if c.text == nil && c.html == nil {
		text = defaultText(e)
	}
	return sink.Message{Event: e, Key: tidySubject(subject), Body: []byte(text), To: html}, cmp.Or(subjectErr, textErr, htmlErr)
}

// slackOrigin matches the origin of a Slack app's events, such as slack/A0123456789.
var slackOrigin = regexp.MustCompile(`^[^/]+/A[0-9A-Z]{8,}$`)

// cameFromSlack reports whether an event's text has Slack's escapes. After a
// trip through Kafka the shape tells, or the origin if a script came first.
func cameFromSlack(e *event.Event) bool {
	e = cmp.Or(e.Original, e)
	return e.Kind != event.Data || slackOrigin.MatchString(e.Origin) || event.KindOf(e.JSON) != event.Data
}

// own returns a field that a route or the monitor wrote for people to read.
func own(e *event.Event, field string) string {
	if !e.Authored(field) && e.Source != event.AlertSource {
		return ""
	}
	text := gjson.GetBytes(e.JSON, field).Str
	if cameFromSlack(e) {
		return template.UnescapeSlack(text)
	}
	return text
}

func defaultSubject(e *event.Event) string {
	if subject := own(e, "subject"); subject != "" {
		return subject
	}
	if job, status := own(e, "jobName"), own(e, "jobStatus"); job != "" && status != "" {
		return "[slackgate] " + job + " is " + status
	}
	return "[slackgate] " + cmp.Or(e.Type, "event") + " from " + e.Source
}

// maxIndented bounds what indenting costs, which grows with the square of the nesting.
const maxIndented = 4 << 10

func defaultText(e *event.Event) string {
	if text := own(e, "text"); text != "" {
		return text
	}
	var indented bytes.Buffer
	if len(e.JSON) > maxIndented || json.Indent(&indented, e.JSON, "", "  ") != nil {
		return string(e.JSON)
	}
	return indented.String()
}

func tidySubject(subject string) string {
	words := strings.FieldsFunc(subject, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := []rune(strings.Join(words, " "))
	if len(line) > maxSubject {
		line = append(line[:maxSubject-1], '…')
	}
	return string(line)
}

func (c composer) Preview(m sink.Message) sink.Preview {
	recipients := make([]string, len(c.to))
	for i, to := range c.to {
		recipients[i] = to.Address
	}
	preview := sink.Preview{
		Fields: []sink.Field{{Name: "From", Value: c.from.Address}, {Name: "To", Value: strings.Join(recipients, ", ")}, {Name: "Subject", Value: m.Key}},
		Body:   string(m.Body),
	}
	if m.To != "" {
		preview.Fields = append(preview.Fields, sink.Field{Name: "HTML", Value: m.To})
	}
	return preview
}

func (c composer) compose(m sink.Message) *gomail.Msg {
	msg := gomail.NewMsg()
	msg.FromMailAddress(c.from)
	msg.ToMailAddress(c.to...)
	// go-mail would fold before the first word, which some readers keep as a space.
	msg.SetGenHeaderPreformatted(gomail.HeaderSubject, strings.ReplaceAll(mime.QEncoding.Encode("utf-8", m.Key), "?= =?", "?=\r\n =?"))
	msg.SetUserAgent("slackgate")
	// This keeps out-of-office replies away.
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	// A repeat has the same id, by which mail programs show it once.
	id := sha256.Sum256([]byte(c.name + "\x00" + m.Event.Origin + "\x00" + m.Event.ID))
	msg.SetMessageIDWithValue(fmt.Sprintf("%x%s", id[:16], c.from.Address[strings.LastIndexByte(c.from.Address, '@'):]))

	if m.To != "" && len(m.Body) == 0 {
		msg.SetBodyString(gomail.TypeTextHTML, m.To)
		return msg
	}
	msg.SetBodyString(gomail.TypeTextPlain, string(m.Body))
	if m.To != "" {
		msg.AddAlternativeString(gomail.TypeTextHTML, m.To)
	}
	return msg
}
