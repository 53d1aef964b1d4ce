package script

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/dop251/goja"
	"github.com/tidwall/gjson"
)

// decoder turns JSON into JavaScript values. Unlike JSON.parse it rounds no
// integer, and notes how other numbers were written.
type decoder struct {
	vm      *goja.Runtime
	written spellings
	plain   []spelled // the numbers that JavaScript prints as they were written
	err     error
}

// spellings hold the text of the input's numbers that JavaScript would print
// otherwise, such as 49.00, so that one which is only passed on stays as it was.
// An empty text stands for a value that the input writes in two ways.
type spellings map[spelled]string

type spelled struct {
	key   string
	value float64
}

const (
	maxSafeInteger = 1<<53 - 1
	// maxDigits bounds the time that making a BigInt takes.
	maxDigits = 400
	// safeDigits is how many digits a float always keeps.
	safeDigits = 15
	// anyKey files a spelling that holds wherever the value turns up.
	anyKey = "\x00"
)

var errInputTooDeep = fmt.Errorf("the event nests deeper than the %d levels that a script takes", maxNesting)

func (d *decoder) value(key string, r gjson.Result, depth int) goja.Value {
	switch {
	case r.Type == gjson.String:
		return d.vm.ToValue(r.Str)
	case r.Type == gjson.Number:
		return d.number(key, r)
	case r.IsBool():
		return d.vm.ToValue(r.Bool())
	case r.Type == gjson.Null:
		return goja.Null()
	case depth >= maxNesting:
		d.err = errInputTooDeep
		return goja.Null()
	case r.IsArray():
		var items []any
		for _, item := range r.ForEach {
			items = append(items, d.value(key, item, depth+1))
		}
		return d.vm.NewArray(items...)
	}
	o := d.vm.NewObject()
	for name, item := range r.ForEach {
		// Defined, not set, so that a key named __proto__ is only a key.
		if err := o.DefineDataProperty(name.Str, d.value(name.Str, item, depth+1), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_TRUE); err != nil {
			d.err = err
		}
	}
	return o
}

func (d *decoder) number(key string, r gjson.Result) goja.Value {
	if !strings.ContainsAny(r.Raw, ".eE") && len(r.Raw) <= maxDigits {
		if r.Num >= -maxSafeInteger && r.Num <= maxSafeInteger {
			d.plain = append(d.plain, spelled{key, r.Num})
			return d.vm.ToValue(int64(r.Num))
		}
		n, _ := new(big.Int).SetString(r.Raw, 10)
		return d.vm.ToValue(n)
	}
	if r.Raw != strconv.FormatFloat(r.Num, 'f', -1, 64) {
		d.note(spelled{key, r.Num}, r.Raw)
		if digits := strings.Trim(r.Raw, "-0."); len(digits) > safeDigits+len(".") {
			d.note(spelled{anyKey, r.Num}, r.Raw)
		}
	} else {
		d.plain = append(d.plain, spelled{key, r.Num})
	}
	return d.vm.ToValue(r.Num)
}

func (d *decoder) note(at spelled, text string) {
	if d.written == nil {
		d.written = spellings{}
	}
	if other, seen := d.written[at]; seen && other != text {
		text = ""
	}
	d.written[at] = text
}

// spellings returns those that no plain number of the input contradicts.
func (d *decoder) spellings() spellings {
	for _, at := range d.plain {
		delete(d.written, at)
	}
	return d.written
}
