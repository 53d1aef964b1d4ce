package template

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"strconv"
	"strings"
)

// number is a JSON number that an int would not print as it was written, such
// as 49.00 or an id of twenty digits.
type number struct{ text string }

// Bounds on the numbers that take part in exact arithmetic, whose cost grows
// with their digits.
const (
	maxDigits   = 400
	maxExponent = 400
)

var (
	errRange    = errors.New("a number is too large or too precise to calculate with")
	errZeroDiv  = errors.New("division by zero")
	errNotAReal = errors.New("a value is not a finite number")
)

func decodeNumber(text string) any {
	if !strings.ContainsAny(text, ".eE") && text != "-0" {
		if n, err := strconv.Atoi(text); err == nil {
			return n
		}
	}
	return number{text}
}

func isNumber(v any) bool {
	switch v.(type) {
	case int, float64, number:
		return true
	}
	return false
}

func toFloat(v any) float64 {
	switch v := v.(type) {
	case int:
		return float64(v)
	case float64:
		return v
	case number:
		f, _ := strconv.ParseFloat(v.text, 64) // out of range gives ±Inf, which still orders
		return f
	}
	return math.NaN()
}

// toRat reads a number as the decimal that it prints as, so 0.1 is one tenth.
func toRat(v any) (*big.Rat, error) {
	text, err := toText(v)
	if err != nil {
		return nil, errNotAReal
	}
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		if exp, err := strconv.Atoi(text[i+1:]); err != nil || exp > maxExponent || exp < -maxExponent {
			return nil, errRange
		}
	}
	if len(text) > maxDigits {
		return nil, errRange
	}
	r, ok := new(big.Rat).SetString(text)
	if !ok {
		return nil, errNotAReal
	}
	return r, nil
}

func toRats(a, b any) (x, y *big.Rat, err error) {
	if x, err = toRat(a); err == nil {
		y, err = toRat(b)
	}
	return x, y, err
}

func fromRat(r *big.Rat) any {
	if digits, exact := r.FloatPrec(); exact {
		return decodeNumber(r.FloatString(digits))
	}
	f, _ := r.Float64()
	return f
}

func compareNumbers(a, b any) (int, error) {
	if x, ok := a.(int); ok {
		if y, ok := b.(int); ok {
			return cmp.Compare(x, y), nil
		}
	}
	// Rounding keeps order, so only a tie needs the exact values.
	if x, y := toFloat(a), toFloat(b); x < y || x > y {
		return cmp.Compare(x, y), nil
	}
	x, y, err := toRats(a, b)
	if err != nil {
		return 0, err
	}
	return x.Cmp(y), nil
}

// calculate does decimal arithmetic: 19.99 * 100 is 1999, and integers do not overflow.
func calculate(op string, a, b any) (any, error) {
	if n, ok := calculateSmall(op, a, b); ok {
		return n, nil
	}
	if op == "**" || op == "^" {
		return math.Pow(toFloat(a), toFloat(b)), nil
	}
	x, y, err := toRats(a, b)
	if err != nil {
		return nil, err
	}
	switch op {
	case "+":
		return fromRat(x.Add(x, y)), nil
	case "-":
		return fromRat(x.Sub(x, y)), nil
	case "*":
		return fromRat(x.Mul(x, y)), nil
	}
	if y.Sign() == 0 {
		return nil, errZeroDiv
	}
	quotient := new(big.Rat).Quo(x, y)
	if op == "/" {
		return fromRat(quotient), nil
	}
	whole := quotient.SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
	return fromRat(x.Sub(x, whole.Mul(whole, y))), nil
}

// calculateSmall is the short cut for integers that cannot overflow.
func calculateSmall(op string, a, b any) (int, bool) {
	const limit = 1 << (strconv.IntSize/2 - 1)
	x, xok := a.(int)
	y, yok := b.(int)
	switch {
	case !xok || !yok:
	case op == "%" && y != 0:
		return x % y, true
	case min(x, y) <= -limit || max(x, y) >= limit:
	case op == "+":
		return x + y, true
	case op == "-":
		return x - y, true
	case op == "*":
		return x * y, true
	}
	return 0, false
}
