package table

import (
	"bytes"
	"fmt"

	"github.com/slackgate/slackgate/internal/jsontext"
)

// Encoder writes rows as JSON objects, with keys in the header's order.
type Encoder struct {
	columns []Column
	// keys holds `,"name":` for each column, and nil for an omitted one.
	keys [][]byte
}

// NewEncoder takes a layout that has been surveyed.
func NewEncoder(layout Layout) *Encoder {
	e := &Encoder{columns: layout.Columns, keys: make([][]byte, len(layout.Columns))}
	for i, column := range layout.Columns {
		if !column.Omitted() {
			e.keys[i] = append(jsontext.AppendUTF8([]byte{','}, []byte(column.Name)), ':')
		}
	}
	return e
}

// Append appends the row's object to dst, or nothing if the row has a fault.
func (e *Encoder) Append(dst []byte, row *Row) ([]byte, *Fault) {
	if row.fault != nil {
		return dst, row.fault
	}
	start := len(dst)
	for i, key := range e.keys {
		if key == nil {
			continue
		}
		column := &e.columns[i]
		var fits bool
		if dst, fits = column.appendValue(append(dst, key...), row.cell(i)); !fits {
			return dst[:start], &Fault{"wrong type", fmt.Sprintf(
				"the cell in column %q is not of the column's type, %s; make the column a string in `columns`, or set `decimal`, and retry",
				column.Name, column.Type)}
		}
	}
	if dst = append(dst, '}'); len(dst)-start > maxRow {
		return dst[:start], faultTooLarge
	}
	dst[start] = '{' // in place of the first key's comma
	return dst, nil
}

func (c *Column) appendValue(dst, cell []byte) (_ []byte, fits bool) {
	switch {
	case len(cell) == 0:
		return append(dst, "null"...), true
	case c.Type == String:
		return jsontext.AppendUTF8(dst, cell), true
	case c.Type == Boolean:
		word := boolean(cell)
		return append(dst, word...), word != ""
	case isPlainInteger(cell):
		return append(dst, cell...), true
	}
	start := len(dst)
	dst, fits = appendNumber(dst, cell, c.Notation, c.Declared)
	if c.Type != Integer || !fits {
		return dst, fits
	}
	whole, fraction, _ := bytes.Cut(dst[start:], []byte("."))
	return dst[:start+len(whole)], len(bytes.TrimLeft(fraction, "0")) == 0 && !bytes.ContainsAny(whole, "eE")
}
