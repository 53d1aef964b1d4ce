package event

import "bytes"

// span is the bytes from start up to end.
type span struct{ start, end int }

// memberSpans widens, in place, the spans of some values of one valid JSON
// object to their whole members, with the commas that must go when they do.
// The members' names may not contain a quote.
func memberSpans(json []byte, values []span) []span {
	members := values[:0]
	for _, value := range values {
		closing := bytes.LastIndexByte(json[:value.start], '"')
		member := span{bytes.LastIndexByte(json[:closing], '"'), value.end}
		if n := len(members) - 1; n >= 0 && members[n].end == member.start {
			member.start, members = members[n].start, members[:n]
		}
		if next := skipSpace(json, member.end); json[next] == ',' {
			member.end = skipSpace(json, next+1)
		} else if before := bytes.TrimRight(json[:member.start], whitespace); before[len(before)-1] == ',' {
			member.start = len(before) - 1
		}
		members = append(members, member)
	}
	return members
}

// cut removes the spans, which are in order, from b in place.
func cut(b []byte, spans []span) []byte {
	if len(spans) == 1 && spans[0].start < len(b)-spans[0].end {
		// Slack puts the token first, so moving the head is the shorter way.
		s := spans[0]
		copy(b[s.end-s.start:], b[:s.start])
		return b[s.end-s.start:]
	}
	kept, from := b[:0], 0
	for _, s := range spans {
		kept, from = append(kept, b[from:s.start]...), s.end
	}
	return append(kept, b[from:]...)
}
