package table

import (
	"bytes"
	"fmt"
	"slices"
)

// inference works out the columns' types from their cells.
type inference struct {
	settings  *Settings
	delimiter byte
	tallies   []tally
	scratch   []byte
}

// tally is what has been seen of one column.
type tally struct {
	Column
	numbers, booleans, texts int
	firstText                int // a line
	// doubtLine has the first number that the notations read differently, and
	// doubtMark is the point or comma in it.
	doubtLine int
	doubtMark byte
}

func (s *Settings) newInference(layout Layout) *inference {
	in := &inference{settings: s, delimiter: layout.Delimiter, tallies: make([]tally, len(layout.Columns))}
	for i, column := range layout.Columns {
		if declared, ok := s.Columns[column.Name]; ok {
			column.Type, column.Declared = Type(declared), true
		}
		if column.Notation == 0 {
			column.Notation = eitherMark
		}
		in.tallies[i].Column = column
	}
	return in
}

func (in *inference) vote(row *Row) {
	const enoughText = 100 // to tell text from numbers with a stray word
	for i, cell := range row.cells {
		switch t := &in.tallies[i]; {
		case len(cell) == 0 || t.Type == String || t.Type == Unknown && t.texts >= enoughText:
		case isPlainInteger(cell) || in.voteNumber(t, cell, row.At.Line):
			t.numbers++
		case boolean(cell) != "":
			t.booleans++
		default:
			if t.texts++; t.texts == 1 {
				t.firstText = row.At.Line
			}
		}
	}
}

// voteNumber narrows the column's notations to those that read the cell, if any does.
func (in *inference) voteNumber(t *tally, cell []byte, line int) bool {
	var point, comma bool
	both := in.scratch[:0]
	if t.Notation&decimalPoint != 0 {
		both, point = appendNumber(both, cell, decimalPoint, t.Declared)
	}
	middle := len(both)
	if t.Notation&decimalComma != 0 {
		both, comma = appendNumber(both, cell, decimalComma, t.Declared)
	}
	in.scratch = both
	switch {
	case point && !comma:
		t.Notation = decimalPoint
	case comma && !point:
		t.Notation = decimalComma
	case point && t.doubtLine == 0 && !bytes.Equal(both[:middle], both[middle:]):
		t.doubtLine, t.doubtMark = line, cell[bytes.IndexAny(cell, ".,")]
	}
	return point || comma
}

// looksLikeUnits matches a row with words above columns of numbers, and nothing else.
func (in *inference) looksLikeUnits(row *Row) bool {
	for i, cell := range row.cells {
		if t := &in.tallies[i]; len(cell) > 0 && (t.inferred() != Number || t.numbers < 2 || isValue(cell)) {
			return false
		}
	}
	return true
}

// looksLikeHeader matches a row of names with one in a column that has had only
// numbers, if the row is set apart or that name is also in the header.
func (in *inference) looksLikeHeader(row *Row, setApart bool) bool {
	for i, cell := range row.cells {
		t := &in.tallies[i]
		if t.Type != Unknown || t.numbers == 0 || t.texts > 0 || len(cell) == 0 || cell[0] <= '9' || noValue.Match(cell) {
			continue
		}
		if setApart || slices.ContainsFunc(in.tallies, func(other tally) bool { return other.Name == string(cell) }) {
			return row.filled() > 1 && holdsNames(row)
		}
	}
	return false
}

func (t *tally) inferred() Type {
	switch {
	case t.Type != Unknown:
		return t.Type
	case t.texts > 0 || t.numbers > 0 && t.booleans > 0:
		return String
	case t.numbers > 0:
		return Number
	case t.booleans > 0:
		return Boolean
	}
	return Unknown
}

func (t Type) numeric() bool { return t == Number || t == Integer }

func (in *inference) columns() ([]Column, error) {
	var proven notation // by the columns that only one notation reads
	for _, t := range in.tallies {
		if t.inferred().numeric() && t.Notation != eitherMark {
			proven |= t.Notation
		}
	}
	columns := make([]Column, len(in.tallies))
	for i, t := range in.tallies {
		if t.Type = t.inferred(); !t.Type.numeric() {
			t.Notation = 0
		} else if t.Notation == eitherMark && t.doubtLine > 0 {
			if t.Notation = in.breakTie(t.doubtMark, proven); t.Notation == eitherMark {
				return nil, AmbiguityError(fmt.Sprintf(
					"in column %q on line %d, %q could mark decimals or thousands; set `decimal` to point or comma, or make the column a string in `columns`",
					t.Name, t.doubtLine, t.doubtMark))
			}
		}
		columns[i] = t.Column
	}
	return columns, nil
}

// breakTie decides a column of numbers like 1.234, or returns eitherMark.
func (in *inference) breakTie(mark byte, proven notation) notation {
	switch {
	case in.settings.Decimal != "":
		return in.settings.notations()
	case proven == 0 && mark == '.' && in.delimiter == ',':
		return decimalPoint // where the comma marks decimals, it does not delimit
	case proven == 0:
		return eitherMark
	}
	return proven
}

func (in *inference) spoiled() map[string]int {
	lines := make(map[string]int)
	for _, t := range in.tallies {
		if t.Type == Unknown && t.texts > 0 && t.numbers >= t.texts {
			lines[t.Name] = t.firstText
		}
	}
	return lines
}
