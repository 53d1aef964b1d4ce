package table

import (
	"errors"
	"io"
	"regexp"
	"slices"
)

// Survey is the result of the first pass over a file.
type Survey struct {
	// Layout has the columns' types.
	Layout Layout
	// Rows counts those after the cursor, faulty ones too.
	Rows int
	// Open means that the text stops in mid-line or inside quotes, as that of
	// a file which is still being written does.
	Open bool
	// Spoiled has the columns that hold mostly numbers but are text, each with
	// the first line that made it so.
	Spoiled map[string]int
}

// Survey reads the rows after the cursor to give each column its type. A column
// that has one keeps it, unless the settings declare another.
func (s *Settings) Survey(text io.Reader, layout Layout, cursor Cursor) (Survey, error) {
	layout.TotalsLine = 0
	rows, err := NewReader(text, layout, cursor)
	if err != nil {
		return Survey{}, err
	}
	fresh := !slices.ContainsFunc(layout.Columns, func(c Column) bool { return c.Type != Unknown })
	types := s.newInference(layout)
	var survey Survey
	var units, totals *Row // their votes wait until it is known what they are
	for {
		row, err := rows.Next()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return Survey{}, err
		}
		survey.Rows++
		first := fresh && survey.Rows == 1
		if row.fault == faultEncoding && fresh {
			return Survey{}, wrongEncoding(row.At.Line)
		} else if row.fault != nil {
			continue
		}
		if totals != nil {
			types.vote(totals)
			totals = nil
		}
		switch {
		case first && len(row.cell(0)) == 0:
			units = row.clone()
		case !first && looksLikeTotals(row):
			totals = row.clone()
		default:
			types.vote(row)
		}
	}
	if totals != nil {
		layout.TotalsLine = totals.At.Line
	}
	if units != nil && types.looksLikeUnits(units) {
		layout.UnitsLine = units.At.Line
	} else if units != nil {
		types.vote(units)
	}
	layout.Columns, err = types.columns()
	survey.Layout, survey.Open, survey.Spoiled = layout, rows.rows.open, types.spoiled()
	return survey, err
}

var totalsLabel = regexp.MustCompile(`^(?i)((grand )?totals?|sum|summe|gesamt|totaal|totale):?$`)

// looksLikeTotals matches a label followed by nothing but numbers and gaps.
func looksLikeTotals(row *Row) bool {
	label := row.cells[0]
	if len(label) < 3 || label[0]|0x20 != 't' && label[0]|0x20 != 's' && label[0]|0x20 != 'g' || !totalsLabel.Match(label) {
		return false
	}
	return row.filled() > 1 && !slices.ContainsFunc(row.cells[1:], func(cell []byte) bool { return len(cell) > 0 && !isNumber(cell) })
}
