package route

import (
	"fmt"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/template"
)

// hints points out the fields that come out null where text may have been meant.
// It evaluates them again, so that deliveries pay nothing for it.
func (r *Route) hints(e *event.Event) (hints []string) {
	s := template.NewScope(e)
	defer s.Release()
	if r.when != nil {
		if matched, _ := r.when.MatchIn(s); !matched {
			return nil
		}
	}
	body := e.JSON
	for i, f := range r.fields {
		if word, found := f.value.Unquoted(s); found {
			hints = append(hints, fmt.Sprintf(`fields.%s is null, as the event has no field %s; text needs quotes of its own, as in %[1]s: '"%[2]s"'`, f.name, word))
		}
		var err error
		if body, err = addFields(s, body, r.fields[i:i+1]); err != nil {
			break
		}
		s.SetBody(body)
	}
	return hints
}
