package route

import (
	"reflect"
	"testing"
)

func TestShapesFollowFieldsAndScripts(t *testing.T) {
	wiring := Wiring{Direct: map[string][]string{"out": {"a"}}}
	for _, r := range []struct {
		name string
		Settings
	}{
		{"filter", Settings{From: []string{"a"}, When: "true", To: []string{"out"}}},
		{"first", Settings{From: []string{"b"}, Fields: []Field{{"x", "1"}}}},
		{"second", Settings{From: []string{"first"}, Fields: []Field{{"y", "1"}, {"x", "2"}}, To: []string{"out"}}},
		{"scripted", Settings{From: []string{"first"}, Script: "function process(e) { return e }"}},
		{"last", Settings{From: []string{"scripted"}, Fields: []Field{{"z", "1"}}, To: []string{"out"}}},
	} {
		compiled, problems := Compile(r.name, r.Settings)
		if len(problems) > 0 {
			t.Fatal(problems)
		}
		wiring.Routes = append(wiring.Routes, compiled)
	}
	want := []Shape{{Source: "a"}, {Source: "b", Fields: []string{"x", "y"}}, {Source: "b", Fields: []string{"z"}, Script: "scripted"}}
	if got := NewGraph(wiring).For("out").Shapes(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
