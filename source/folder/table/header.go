package table

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"slices"
)

// sample is the start of a file as one delimiter splits it.
type sample struct {
	delimiter byte
	rows      []*Row
	header    int // an index into rows
}

func (s *sample) data() []*Row { return s.rows[s.header+1:] }

// findHeader passes over titles, and then over rows that introduce a fuller one.
func (s *sample) findHeader() {
	s.header = max(0, slices.IndexFunc(s.rows, func(r *Row) bool { return !s.isTitle(r) }))
	for i := s.header + 1; i < len(s.rows); i++ {
		if s.introduces(s.rows[s.header:i], s.rows[i], s.rows[i+1:]) {
			s.header = i
		}
	}
}

func (s *sample) isTitle(r *Row) bool {
	if r.fault != nil {
		return bytes.IndexByte(r.Raw, s.delimiter) < 0
	}
	return r.filled() == 1 && !lacksOnlyFirstName(r)
}

// lacksOnlyFirstName matches the header of a table with an index column.
func lacksOnlyFirstName(r *Row) bool {
	return len(r.cell(0)) == 0 && r.filled() == len(r.cells)-1
}

// introduces reports whether the rows above a header are only export details or
// names of column groups. It wants evidence, because a wrong yes drops rows.
func (s *sample) introduces(above []*Row, header *Row, data []*Row) bool {
	first, last := above[0], above[len(above)-1]
	if first.fault != nil || lacksOnlyFirstName(first) || !holdsNames(header) || heads(first, above[1:]) {
		return false
	}
	setApart := gapBetween(last, header) && len(data) > 0 && !gapBetween(header, data[0])
	remarks := !slices.ContainsFunc(above, func(r *Row) bool { return !isRemark(r) })
	fullest := slices.MaxFunc(above, func(a, b *Row) int { return a.filled() - b.filled() }).filled()
	if header.filled() > fullest {
		wider := count(data, func(r *Row) bool { return r.filled() > fullest || r.extent() > first.extent() })
		return 2*wider > len(data) && (setApart || remarks || heads(header, data))
	}
	return header.filled() > 1 && heads(header, data) && (remarks || setApart && (len(above) == 1 || !holdsNames(first)))
}

func gapBetween(a, b *Row) bool {
	return b.At.Line > a.At.Line+1 && !bytes.ContainsAny(a.Raw, "\r\n")
}

// isRemark matches "# Exported on Monday, 9:00" and "Account:,1234".
func isRemark(r *Row) bool {
	return bytes.HasPrefix(r.cell(0), []byte("# ")) || bytes.HasSuffix(r.cell(0), []byte(":"))
}

var (
	dateOrTime = regexp.MustCompile(`^\d{1,4}[-./:]\d{1,2}[-./:]\d{1,4}`)
	year       = regexp.MustCompile(`^(19|20)\d\d$`)
)

func isValue(cell []byte) bool {
	return isNumber(cell) || len(cell) > 0 && countDigits(cell) == len(cell) || dateOrTime.Match(cell)
}

// holdsNames reports whether a row has no numbers or dates, but for a series of years.
func holdsNames(r *Row) bool {
	var years [][]byte
	for _, cell := range r.cells {
		if year.Match(cell) {
			years = append(years, cell)
		} else if isValue(cell) {
			return false
		}
	}
	return r.fault == nil && len(years) != 1 && slices.IsSortedFunc(years, bytes.Compare)
}

// heads reports whether one of a row's names stands above nothing but values.
func heads(header *Row, data []*Row) bool {
	if !holdsNames(header) {
		return false
	}
	for i, name := range header.cells {
		values := count(data, func(r *Row) bool { return isValue(r.cell(i)) })
		if len(name) > 0 && values > 0 && values == count(data, func(r *Row) bool { return len(r.cell(i)) > 0 }) {
			return true
		}
	}
	return false
}

func count(rows []*Row, match func(*Row) bool) (n int) {
	for _, r := range rows {
		if match(r) {
			n++
		}
	}
	return n
}

// width is the header's, plus one if most rows end with a delimiter that it lacks.
func (s *sample) width() int {
	n := len(s.rows[s.header].cells)
	if 2*count(s.data(), func(r *Row) bool { return len(r.cells) == n+1 && r.extent() <= n }) > len(s.data()) {
		return n + 1
	}
	return n
}

// makesTable reports whether the delimiter splits the header and, if rows above
// that would be passed over, also most rows below it.
func (s *sample) makesTable() bool {
	return !unsplit(s.rows[s.header]) && (s.header == 0 || 2*count(s.data(), unsplit) < len(s.data()))
}

func unsplit(r *Row) bool { return r.fault != nil || len(r.cells) < 2 }

// flaws counts the signs that the delimiter is the wrong one.
func (s *sample) flaws() int {
	flaws := count(s.data(), unsplit)
	if flaws > 0 && unsplit(s.data()[0]) {
		flaws++ // likely the true header, below a title that holds this delimiter
	}
	if !holdsNames(s.rows[s.header]) {
		flaws++
	}
	return flaws
}

// compareSamples puts the one first that is more like a table.
func compareSamples(a, b *sample) int {
	return cmp.Or(a.flaws()-b.flaws(), a.rows[a.header].At.Line-b.rows[b.header].At.Line, b.width()-a.width())
}

// choose returns the best sample. If none makes a table, the file has one
// column, and any delimiter will do.
func choose(samples []*sample) (*sample, error) {
	tables := slices.DeleteFunc(slices.Clone(samples), func(s *sample) bool { return !s.makesTable() })
	if len(tables) == 0 {
		samples[0].header = 0
		return samples[0], nil
	}
	slices.SortStableFunc(tables, compareSamples)
	if len(tables) > 1 && compareSamples(tables[0], tables[1]) == 0 {
		return nil, AmbiguityError(fmt.Sprintf("both %q and %q could be the delimiter; set `delimiter`", tables[0].delimiter, tables[1].delimiter))
	}
	return tables[0], nil
}

// check refuses a header that cannot be right, or that is an unlikely one
// which the settings do not confirm.
func (s *sample) check(confirmed bool) error {
	header, width := s.rows[s.header], s.width()
	unnamed := 0
	for i := range min(width, maxColumns) {
		if len(header.cell(i)) == 0 && slices.ContainsFunc(s.data(), func(r *Row) bool { return len(r.cell(i)) > 0 }) {
			unnamed++
		}
	}
	var problem string
	switch {
	case bytes.IndexByte(header.Raw, 0) >= 0:
		return wrongEncoding(header.At.Line)
	case header.fault != nil:
		problem = "cannot be read (" + header.fault.Cause + "); correct the file, or set `header_row` or `delimiter`"
	case width > maxColumns:
		problem = fmt.Sprintf("has over %d columns; check `delimiter`", maxColumns)
	case width == 1 && s.hasOtherDelimiter(header):
		problem = fmt.Sprintf("and the rows below it are not split by %q, but by another mark; correct `delimiter`", s.delimiter)
	case confirmed:
		return nil
	case !holdsNames(header):
		problem = "holds numbers or dates in place of names; add a header to the file, or set `header_row` to the line that is one"
	case s.hasWiderTable():
		problem = "has fewer cells than the rows below it; set `header_row` or `delimiter`"
	case unnamed > 1 && unnamed >= header.filled():
		problem = "names too few of the columns; set `header_row` to the line with the names"
	default:
		return nil
	}
	return AmbiguityError(fmt.Sprintf("the header on line %d %s", header.At.Line, problem))
}

// hasOtherDelimiter reports whether a usual delimiter is in every row of what
// would be read as one column.
func (s *sample) hasOtherDelimiter(header *Row) bool {
	return header.Raw[0] != '"' && slices.ContainsFunc([]byte(usualDelimiters), func(d byte) bool {
		return count(s.rows, func(r *Row) bool { return bytes.IndexByte(r.Raw, d) >= 0 }) == len(s.rows)
	})
}

// hasWiderTable reports whether the rows with too many cells are no mishaps:
// they are all there is, or they end the sample and have a header of their own.
func (s *sample) hasWiderTable() bool {
	data, width := s.data(), s.width()
	start := len(data)
	for start > 0 && len(data[start-1].cells) > width {
		start--
	}
	return len(data)-start > 1 && (start == 0 || heads(data[start], data[start+1:]))
}
