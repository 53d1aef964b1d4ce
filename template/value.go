package template

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/slackgate/slackgate/internal/jsontext"
)

// Expressions work on nil, bool, string, int, float64, number, []any, object,
// time.Time and time.Duration.

// object is a JSON object, kept as text: its members are decoded when they are
// asked for, and it prints with its keys in order and its numbers as written.
type object string

// decode turns one level of JSON into a value.
func decode(r gjson.Result) any {
	switch {
	case r.Type == gjson.String:
		return r.Str
	case r.Type == gjson.Number:
		return decodeNumber(r.Raw)
	case r.IsBool():
		return r.Bool()
	case r.IsObject():
		return object(strings.TrimSpace(r.Raw))
	case r.IsArray():
		items := []any{}
		for _, item := range r.ForEach {
			items = append(items, decode(item))
		}
		return items
	}
	return nil
}

// members yields the object's keys and values in order.
func (o object) members(yield func(key string, value gjson.Result) bool) {
	gjson.Parse(string(o)).ForEach(func(key, value gjson.Result) bool { return yield(key.Str, value) })
}

func (o object) get(name string) any {
	for key, value := range o.members {
		if key == name {
			return decode(value)
		}
	}
	return nil
}

func (o object) toMap() map[string]any {
	m := map[string]any{}
	for key, value := range o.members {
		if _, repeated := m[key]; !repeated {
			m[key] = decode(value)
		}
	}
	return m
}

// normal converts the other Go types that expr's built-in functions return,
// such as []string or a map, into the types above.
func normal(v any) any {
	switch v.(type) {
	case nil, bool, string, int, float64, number, []any, object, time.Time, time.Duration:
		return v
	}
	switch r := reflect.ValueOf(v); r.Kind() {
	case reflect.Slice, reflect.Array:
		items := make([]any, r.Len())
		for i := range items {
			items[i] = r.Index(i).Interface()
		}
		return items
	case reflect.Map:
		// Sorted, because a retry must render the same bytes.
		keys := r.MapKeys()
		slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		pairs := make([]any, 0, 2*len(keys))
		for _, key := range keys {
			pairs = append(pairs, key.Interface(), r.MapIndex(key).Interface())
		}
		if o, err := makeObject(pairs...); err == nil {
			return o
		}
	case reflect.Int, reflect.Int64, reflect.Int32:
		return int(r.Int())
	default:
	}
	return v
}

// makeObject builds an object from alternating keys and values.
func makeObject(pairs ...any) (any, error) {
	out := []byte{'{'}
	for pair := range slices.Chunk(pairs, 2) {
		key, err := toText(pair[0])
		if err != nil {
			return nil, err
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		if out, err = appendJSON(append(jsontext.AppendString(out, key), ':'), pair[1]); err != nil {
			return nil, err
		}
	}
	return object(append(out, '}')), nil
}

func appendJSON(dst []byte, v any) ([]byte, error) {
	switch v := normal(v).(type) {
	case nil:
		return append(dst, "null"...), nil
	case bool:
		return strconv.AppendBool(dst, v), nil
	case string:
		return jsontext.AppendString(dst, v), nil
	case int:
		return strconv.AppendInt(dst, int64(v), 10), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, fmt.Errorf("the result, %v, is not a finite number", v)
		}
		return strconv.AppendFloat(dst, v, 'f', -1, 64), nil
	case number:
		return append(dst, v.text...), nil
	case object:
		out := bytes.NewBuffer(dst)
		err := json.Compact(out, []byte(v))
		return out.Bytes(), err
	case []any:
		return appendArray(dst, v)
	case time.Time, time.Duration:
		text, err := toText(v)
		return jsontext.AppendString(dst, text), err
	}
	return nil, fmt.Errorf("%s cannot be written as JSON or text", kindOf(v))
}

func appendArray(dst []byte, items []any) (_ []byte, err error) {
	dst = append(dst, '[')
	for i, item := range items {
		if i > 0 {
			dst = append(dst, ',')
		}
		if dst, err = appendJSON(dst, item); err != nil {
			return nil, err
		}
	}
	return append(dst, ']'), nil
}

// toText is how a value reads within text. Null is empty.
func toText(v any) (string, error) {
	switch v := v.(type) {
	case nil:
		return "", nil
	case string:
		return v, nil
	case time.Time:
		return v.Format(time.RFC3339Nano), nil
	case time.Duration:
		return v.String(), nil
	}
	text, err := appendJSON(nil, v)
	return string(text), err
}

// kindOf names a value's type for an error message.
func kindOf(v any) string {
	switch normal(v).(type) {
	case nil:
		return "null"
	case bool:
		return "a boolean"
	case string:
		return "a string"
	case int, float64, number:
		return "a number"
	case []any:
		return "an array"
	case object:
		return "an object"
	case time.Time:
		return "a time"
	case time.Duration:
		return "a duration"
	}
	return "this value"
}
