package admin

import (
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"
)

// params names a query's fields in a URL, once for both client and server.
// Each value points to a string, bool, uint64 or time.Time.
type params map[string]any

func (p params) encode() string {
	values := url.Values{}
	for name, field := range p {
		value := reflect.ValueOf(field).Elem()
		if value.IsZero() {
			continue
		}
		if t, ok := field.(*time.Time); ok {
			values.Set(name, t.Format(time.RFC3339Nano))
		} else {
			values.Set(name, fmt.Sprint(value))
		}
	}
	return values.Encode()
}

func (p params) decode(r *http.Request) error {
	values, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return errorf(http.StatusBadRequest, "cannot read the query: %v", err)
	}
	for name := range values {
		text := values.Get(name)
		switch field := p[name].(type) {
		case *string:
			*field = text
		case *bool:
			*field, err = strconv.ParseBool(text)
		case *uint64:
			*field, err = strconv.ParseUint(text, 10, 64)
		case *time.Time:
			*field, err = time.Parse(time.RFC3339, text)
		default:
			return errorf(http.StatusBadRequest, "unknown parameter %q; there are %s", name, strings.Join(slices.Sorted(maps.Keys(p)), ", "))
		}
		if err != nil {
			return errorf(http.StatusBadRequest, "parameter %s: %v", name, err)
		}
	}
	return nil
}
