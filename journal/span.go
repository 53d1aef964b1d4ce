package journal

import "slices"

// Position is a place between two events in a source's stream. Because it
// carries running totals, the distance between two costs no read.
type Position struct {
	// Seq is that of the last event before the place.
	Seq uint64 `json:"seq"`
	// Count and Bytes sum up all of the source's events before the place.
	Count uint64 `json:"count"`
	Bytes uint64 `json:"bytes"`
}

// Span is a stretch of a source's stream.
type Span struct {
	From Position `json:"from"`
	// To is nil for a span that also takes every event still to come.
	To *Position `json:"to,omitempty"`
}

// End returns where the span ends while the stream ends at head.
func (s Span) End(head Position) Position {
	if s.To != nil {
		return *s.To
	}
	return head
}

// Cursor is what a reader has yet to pass in one stream, in order. A sink has
// one open span; it has more only if it was out of the config for a while.
// A Cursor is a value: its methods return changed copies.
type Cursor []Span

// Live reports whether the cursor takes new events.
func (c Cursor) Live() bool { return len(c) > 0 && c[len(c)-1].To == nil }

// Past returns what is left once everything up to p is passed.
func (c Cursor) Past(p Position) Cursor {
	for len(c) > 0 && c[0].To != nil && c[0].To.Seq <= p.Seq {
		c = c[1:]
	}
	if len(c) > 0 && c[0].From.Seq < p.Seq {
		c = slices.Clone(c)
		c[0].From = p
	}
	return c
}

// Until returns the part of the cursor that lies before p.
func (c Cursor) Until(p Position) Cursor {
	var before Cursor
	for _, s := range c {
		if s.To == nil || s.To.Seq > p.Seq {
			s.To = &p
		}
		if s.From.Seq < s.To.Seq {
			before = append(before, s)
		}
	}
	return before
}

// Holds reports whether the event with this number is yet to be passed.
func (c Cursor) Holds(seq uint64) bool {
	return slices.ContainsFunc(c, func(s Span) bool { return s.From.Seq < seq && (s.To == nil || seq <= s.To.Seq) })
}

// Remaining sums up what is yet to be passed while the stream ends at head.
func (c Cursor) Remaining(head Position) (count, bytes uint64) {
	for _, s := range c {
		end := s.End(head)
		count += end.Count - s.From.Count
		bytes += end.Bytes - s.From.Bytes
	}
	return count, bytes
}
