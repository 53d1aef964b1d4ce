package table

import (
	"bytes"
	"io"
	"math"
	"slices"
	"strconv"
)

// A totals row without a label is known by its arithmetic. Adding up every file
// would slow every row, so that is done only for one which is as small as a
// spreadsheet made by hand, and whose last rows give cause.
const (
	maxAddedUp = 1 << 20
	tailSize   = 2 << 10
)

// findTotals returns the line of the last row that adds up those above it, or 0,
// and the text to read in place of the one given.
func findTotals(text io.Reader, layout Layout, cursor Cursor) (line int, unread io.Reader, err error) {
	start, err := io.ReadAll(io.LimitReader(text, maxAddedUp+1))
	if err != nil {
		return 0, nil, err
	}
	if unread = bytes.NewReader(start); len(start) > maxAddedUp {
		return 0, io.MultiReader(unread, text), nil
	}
	if !mayEndInTotals(start, layout) {
		return 0, unread, nil
	}
	rows, err := NewReader(bytes.NewReader(start), layout, cursor)
	if err != nil {
		return 0, nil, err
	}
	above := make(columnSums, len(layout.Columns))
	for row, end := rows.Next(); end == nil; row, end = rows.Next() {
		if row.fault != nil {
			continue
		}
		if above.areIn(row) {
			line = row.At.Line
		}
		above.add(row)
	}
	return line, unread, nil
}

func mayEndInTotals(text []byte, layout Layout) bool {
	tail := newScanner(bytes.NewReader(text[max(len(text)-tailSize, 0):]), layout.Delimiter, Position{Line: 1})
	for row, end := tail.next(); end == nil; row, end = tail.next() {
		// The tail's first line is seldom a whole one.
		if row.At.Line > 1 && !row.blank() && row.filled() < len(layout.Columns) && onlyNumbers(row.cells) {
			return true
		}
	}
	return false
}

func onlyNumbers(cells [][]byte) bool {
	return !slices.ContainsFunc(cells, func(cell []byte) bool { return len(cell) > 0 && !isNumber(cell) })
}

// columnSums tell of the rows so far.
type columnSums []columnSum

type columnSum struct {
	filled, empty int
	// terms counts the numbers other than 0.
	terms int
	// sums has one for each of bothNotations, as the column's own is not known yet.
	sums [len(bothNotations)]float64
}

var bothNotations = [...]notation{decimalPoint, decimalComma}

func (columns columnSums) add(row *Row) {
	for i := range columns {
		c, cell := &columns[i], row.cell(i)
		if len(cell) == 0 {
			c.empty++
			continue
		}
		c.filled++
		before := c.sums
		for j, n := range bothNotations {
			c.sums[j] += valueOf(cell, n)
		}
		if c.sums != before {
			c.terms++
		}
	}
}

// areIn matches a row of only numbers, at least half of them sums, which leaves
// empty a column that every row above fills. The others may be counts or means.
func (columns columnSums) areIn(row *Row) bool {
	sums, unlikeRows := 0, false
	for i, c := range columns {
		cell := row.cell(i)
		unlikeRows = unlikeRows || len(cell) == 0 && c.empty == 0 && c.filled > 0
		// A first column often counts the rows, and 1 and 2 make 3.
		if (c.terms > 2 || c.terms == 2 && i > 0) && c.equals(cell) {
			sums++
		} else if i == 0 && len(cell) > 0 {
			return false // it has an id, as the others do
		}
	}
	return unlikeRows && 2*sums >= row.filled() && onlyNumbers(row.cells)
}

func (c columnSum) equals(cell []byte) bool {
	const roundingError = 1e-11
	for j, n := range bothNotations {
		if total := valueOf(cell, n); total != 0 && math.Abs(total-c.sums[j]) <= roundingError*math.Abs(total) {
			return true
		}
	}
	return false
}

// valueOf is 0 for what is no number, as in a spreadsheet's sum.
func valueOf(cell []byte, n notation) float64 {
	number, _ := appendNumber(nil, cell, n, false)
	value, _ := strconv.ParseFloat(string(number), 64)
	return value
}
