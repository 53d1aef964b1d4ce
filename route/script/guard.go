package script

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/dop251/goja"

	"github.com/slackgate/slackgate/event"
)

// A built-in function cannot be interrupted, and ends the process if it runs out
// of memory or stack. Guards refuse the calls that would go as far as a number or a
// text says, which may come from an event. Those of constructors are in the prelude.
const (
	maxLength  = 16 << 20
	maxItems   = 1 << 20
	maxPattern = 64 << 10
)

type native = func(goja.FunctionCall) goja.Value

// sizeGuards tell how large the result of a call would be. Of a method's guards, the last runs first.
var sizeGuards = []struct {
	owner, methods string
	most           float64
	size           func(goja.FunctionCall) float64
}{
	{"String.prototype", "repeat", maxLength, func(c goja.FunctionCall) float64 { return length(c.This) * c.Argument(0).ToFloat() }},
	{"String.prototype", "padStart padEnd", maxLength, firstNumber},
	{"String.prototype", "concat", maxLength, totalLength},
	{"String.prototype", "match matchAll search", maxPattern, func(c goja.FunctionCall) float64 { return length(c.Argument(0)) }},
	{"Array", "from", maxItems, func(c goja.FunctionCall) float64 { return claimedLength(c.Argument(0)) }},
	{"Array.prototype", "concat", maxLength, totalLength},
	{"Array.prototype", "join", maxLength, joinedLength},
	{"Array.prototype", "fill join", maxItems, ownLength},
	// An array is as long as its highest index, so list[event.id] = x makes a huge one at no cost.
	{"Array.prototype", "map sort toSorted toReversed toSpliced with keys values entries", maxLength, ownLength},
	{"Function.prototype", "apply", maxLength, func(c goja.FunctionCall) float64 { return claimedLength(c.Argument(1)) }},
	{"BigInt", "asIntN asUintN", maxItems, firstNumber},
}

func firstNumber(c goja.FunctionCall) float64 { return c.Argument(0).ToFloat() }

func ownLength(c goja.FunctionCall) float64 { return claimedLength(c.This) }

func totalLength(c goja.FunctionCall) float64 {
	total := length(c.This)
	for _, argument := range c.Arguments {
		total += length(argument)
	}
	return total
}

func joinedLength(c goja.FunctionCall) (total float64) {
	if list, ok := c.This.(*goja.Object); ok {
		for i := range int(claimedLength(list)) {
			total += length(list.Get(strconv.Itoa(i))) + length(c.Argument(0))
		}
	}
	return total
}

// length is that of a string or an array, and 0 for anything else.
func length(v goja.Value) float64 {
	if o, ok := v.(*goja.Object); ok && o.ClassName() != "Array" {
		return 0
	}
	return claimedLength(v)
}

// claimedLength also believes an object such as {length: 5}.
func claimedLength(v goja.Value) float64 {
	switch v := v.(type) {
	case goja.String:
		return float64(v.Length())
	case *goja.Object:
		if n := v.Get("length"); n != nil {
			return n.ToFloat()
		}
	}
	return 0
}

// guardBuiltIns wraps them in Go, where a wrapper costs next to nothing.
func (e *engine) guardBuiltIns() {
	for _, g := range sizeGuards {
		e.wrap(g.owner, g.methods, func(name string, builtIn native, c goja.FunctionCall) goja.Value {
			e.limit(name, g.size(c), g.most)
			return builtIn(c)
		})
	}
	e.wrap("String.prototype", "replace replaceAll", e.replace)
	e.wrap("JSON", "stringify", e.stringify)
	e.wrap("JSON", "parse", e.parse)
}

func (e *engine) wrap(path, methods string, wrapper func(name string, builtIn native, c goja.FunctionCall) goja.Value) {
	owner := e.vm.GlobalObject()
	for step := range strings.SplitSeq(path, ".") {
		owner = owner.Get(step).ToObject(e.vm)
	}
	for name := range strings.FieldsSeq(methods) {
		original := owner.Get(name).ToObject(e.vm)
		builtIn := original.Export().(native)
		wrapped := e.vm.ToValue(func(c goja.FunctionCall) goja.Value { return wrapper(name, builtIn, c) }).ToObject(e.vm)
		// Neither can fail: methods are writable, and these properties configurable.
		for _, property := range [...]string{"name", "length"} {
			_ = wrapped.DefineDataProperty(property, original.Get(property), goja.FLAG_FALSE, goja.FLAG_TRUE, goja.FLAG_FALSE)
		}
		_ = owner.Set(name, wrapped)
	}
}

func (e *engine) limit(name string, size, most float64) {
	if size > most {
		e.throw("RangeError", fmt.Sprintf("%s is limited to a length of %.0f", name, most))
	}
}

// throw panics, which is how Go throws into a script.
func (e *engine) throw(class, message string) { panic(e.construct(class, e.vm.ToValue(message))) }

func (e *engine) construct(class string, argument goja.Value) *goja.Object {
	made, err := e.vm.New(e.vm.Get(class), argument)
	if err != nil {
		panic(err)
	}
	return made
}

// replace first adds up the replacements, if there could be too much of them.
func (e *engine) replace(name string, builtIn native, c goja.FunctionCall) goja.Value {
	replacement, isText := c.Argument(1).(goja.String)
	if !isText {
		return builtIn(c) // which can be interrupted in the script's function
	}
	text, pattern := length(c.This), replacement.String()
	// $` and $' stand for the text before and after a match, and any other $ for at most the match.
	each := length(replacement) + text*float64(strings.Count(pattern, "$`")+strings.Count(pattern, "$'"))
	if (text+1)*each <= maxLength {
		return builtIn(c)
	}
	search := c.Argument(0)
	if regExp, ok := search.(*goja.Object); ok && regExp.ClassName() == "RegExp" {
		search = e.construct("RegExp", regExp) // a copy, so that lastIndex stays
	}
	total, dollars := 0.0, float64(strings.Count(pattern, "$"))
	builtIn(goja.FunctionCall{This: c.This, Arguments: []goja.Value{search, e.vm.ToValue(func(match goja.FunctionCall) goja.Value {
		total += each + dollars*length(match.Argument(0))
		e.limit(name, total, maxLength)
		return goja.Null()
	})}})
	return builtIn(c)
}

// stringify adds up as it goes, since a small value can hold a large one many times.
func (e *engine) stringify(_ string, builtIn native, c goja.FunctionCall) goja.Value {
	if _, hasReplacer := c.Argument(1).(*goja.Object); hasReplacer {
		return builtIn(c)
	}
	var total float64
	count := e.vm.ToValue(func(member goja.FunctionCall) goja.Value {
		if total += 1 + length(member.Argument(1)); length(member.This) == 0 { // an array's keys are not written
			total += length(member.Argument(0))
		}
		e.limit("JSON.stringify", total, maxLength)
		return member.Argument(1)
	})
	return builtIn(goja.FunctionCall{This: c.This, Arguments: []goja.Value{c.Argument(0), count, c.Argument(2)}})
}

// parse checks the text first, as goja's parser has no limit on depth.
func (e *engine) parse(_ string, builtIn native, c goja.FunctionCall) goja.Value {
	if err := event.ValidJSON([]byte(c.Argument(0).String())); err != nil {
		e.throw("SyntaxError", "JSON.parse: "+err.Error())
	}
	return builtIn(c)
}
