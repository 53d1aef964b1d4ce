package table

import (
	"bytes"
	"regexp"
)

// In a table of nothing but text, no column of values shows where the header
// is. Two weaker signs are left: a title's form, and a header's words. Together
// they decide, and either alone holds the file.

var usualName = regexp.MustCompile(`^(?i)((first|last|full|user|given|family|display)[ _-]?)?` +
	`(id|name|surname|e-?mail|phone|address|street|city|state|country|region|company|department|team|role|title|` +
	`status|type|category|description|comment|notes?|date|code|key|value|label|field|product|item|customer|owner|url|` +
	`vorname|nachname|straße|ort|stadt|land|firma|abteilung|beschreibung|datum|nom|prénom|ville|pays|nombre|ciudad|país)$`)

func usualNames(r *Row) (n int) {
	for _, cell := range r.cells {
		if usualName.Match(cell) {
			n++
		}
	}
	return n
}

// wordedAsHeader reports whether rows[i] has more of the names that columns
// usually have than any other row.
func (s *sample) wordedAsHeader(i int) bool {
	most := usualNames(s.rows[i])
	return most > 0 && count(s.rows, func(r *Row) bool { return usualNames(r) >= most }) == 1
}

// formedAsTitle reports whether rows[i] is written unlike the two rows below it.
func (s *sample) formedAsTitle(i int) bool {
	title, next, third := s.rows[i], s.rows[i+1], s.rows[i+2]
	prose := func(r *Row) bool { return bytes.Contains(r.Raw, []byte{s.delimiter, ' '}) }
	return gapBetween(title, next) && !gapBetween(next, third) ||
		isRemark(title) && !isRemark(next) && !bytes.HasSuffix(title.Raw, []byte(":")) ||
		prose(title) && !prose(next) && !prose(third) ||
		title.filled() < next.filled() && !lacksOnlyFirstName(title)
}

// hasRival reports whether the row below the header could be one as well.
func (s *sample) hasRival() bool {
	data := s.data()
	return len(data) > 1 && len(data[0].cells) > 1 && holdsNames(data[0]) &&
		data[0].filled() >= s.rows[s.header].filled() && !heads(s.rows[s.header], data)
}

func (s *sample) headerIsTitle() bool {
	return s.hasRival() && s.formedAsTitle(s.header) && s.wordedAsHeader(s.header+1)
}

func (s *sample) headerMayBeTitle() bool {
	return s.hasRival() && usualNames(s.rows[s.header]) == 0 && (s.formedAsTitle(s.header) || s.wordedAsHeader(s.header+1))
}

// titleMayBeHeader matches a header that names only its first column, which
// looks like a title with empty cells after it.
func (s *sample) titleMayBeHeader() bool {
	header := s.rows[s.header]
	return s.header > 0 && len(s.rows[s.header-1].cells) == len(header.cells) &&
		s.wordedAsHeader(s.header-1) && !heads(header, s.data())
}
