package table

import (
	"bytes"
	"net/netip"
	"strconv"
)

// notation is a set of ways to write numbers.
type notation uint8

const (
	decimalPoint notation = 1 << iota // 1,234.5
	decimalComma                      // 1.234,5
	eitherMark   = decimalPoint | decimalComma
)

// marks returns the decimal mark and the thousands mark.
func (n notation) marks() (decimal, thousands byte) {
	if n == decimalComma {
		return ',', '.'
	}
	return '.', ','
}

// Marks that group thousands in any notation. A plain space is not among them,
// because it groups telephone numbers too.
var neutralGroupMarks = []string{"\u00a0", "\u202f", "\u2009", "'", "’"}

// countDigits returns the length of the run of digits that b starts with.
func countDigits(b []byte) int {
	for i, c := range b {
		if c-'0' > 9 {
			return i
		}
	}
	return len(b)
}

// isPlainInteger is the quick test for the commonest number, which every
// notation reads alike.
func isPlainInteger(cell []byte) bool {
	return len(cell) > 0 && countDigits(cell) == len(cell) && (cell[0] != '0' || len(cell) == 1)
}

// appendNumber appends the cell as a JSON number with all its digits. Unless
// the column is declared to hold numbers, it refuses what may well be a code:
// 00123, +4930, 12E3, (12) or 192.168.100.200.
func appendNumber(dst, cell []byte, n notation, declared bool) ([]byte, bool) {
	start := len(dst)
	decimal, thousands := n.marks()
	rest, sign := cutSign(bytes.TrimSpace(cell))
	if sign == plus && !declared {
		return dst, false
	}
	if sign == minus || sign == ledgerMinus {
		dst = append(dst, '-')
	}

	lead := countDigits(rest)
	whole := rest[:lead]
	for len(whole) > 1 && whole[0] == '0' {
		whole = whole[1:]
	}
	if len(whole) < lead && !declared {
		return dst[:start], false
	}
	if dst = append(dst, whole...); lead == 0 {
		dst = append(dst, '0')
	}
	groups := 0
	if rest = rest[lead:]; lead >= 1 && lead <= 3 && whole[0] != '0' {
		dst, rest, groups = appendGroups(dst, rest, thousands)
	}

	fraction := 0
	if len(rest) > 1 && rest[0] == decimal {
		if fraction = countDigits(rest[1:]); fraction > 0 {
			dst = append(append(dst, '.'), rest[1:1+fraction]...)
			rest = rest[1+fraction:]
		}
	}
	sure := declared || fraction > 0
	switch {
	case lead+fraction == 0,
		!sure && (sign == ledgerMinus || groups == 3 && isAddress(cell)),
		len(rest) > 0 && !isExponent(rest, sure):
		return dst[:start], false
	}
	return append(dst, rest...), true
}

type sign uint8

const (
	unsigned sign = iota
	plus
	minus
	ledgerMinus // (12.50) or 12.50-
)

func cutSign(cell []byte) ([]byte, sign) {
	last := len(cell) - 1
	switch {
	case last < 1:
		return cell, unsigned
	case cell[0] == '-':
		return cell[1:], minus
	case cell[0] == '+':
		return cell[1:], plus
	case cell[0] == '(' && cell[last] == ')':
		return cell[1:last], ledgerMinus
	case cell[last] == '-':
		return cell[:last], ledgerMinus
	case cell[0] == "−"[0] && bytes.HasPrefix(cell, []byte("−")):
		return cell[len("−"):], minus
	}
	return cell, unsigned
}

// appendGroups moves groups of three digits from text to dst, without their marks.
func appendGroups(dst, text []byte, thousands byte) (_, rest []byte, groups int) {
	for len(text) > 3 {
		mark := groupMarkLen(text, thousands)
		if mark == 0 || countDigits(text[mark:]) != 3 {
			break
		}
		dst, text = append(dst, text[mark:mark+3]...), text[mark+3:]
		groups++
	}
	return dst, text, groups
}

func groupMarkLen(text []byte, thousands byte) int {
	if text[0] == thousands {
		return 1
	}
	for _, mark := range neutralGroupMarks {
		if text[0] == mark[0] && bytes.HasPrefix(text, []byte(mark)) {
			return len(mark)
		}
	}
	return 0
}

// isExponent accepts one without a sign only after what surely is a number,
// and none so large that consumers would read infinity.
func isExponent(text []byte, sure bool) bool {
	if len(text) < 2 || text[0] != 'e' && text[0] != 'E' {
		return false
	}
	exponent, err := strconv.Atoi(string(text[1:]))
	return err == nil && exponent < 300 && (sure || countDigits(text[1:]) == 0)
}

func isAddress(cell []byte) bool {
	_, err := netip.ParseAddr(string(cell))
	return err == nil
}

// isNumber reports whether any notation reads the cell.
func isNumber(cell []byte) bool {
	_, point := appendNumber(nil, cell, decimalPoint, false)
	_, comma := appendNumber(nil, cell, decimalComma, false)
	return point || comma
}

// boolean returns the cell as JSON, or "" if it is neither true nor false.
func boolean(cell []byte) string {
	for _, word := range [...]string{"true", "false"} {
		if len(cell) == len(word) && bytes.EqualFold(cell, []byte(word)) {
			return word
		}
	}
	return ""
}
