package script_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/slackgate/slackgate/route/script"
)

func mustCompile(t *testing.T, source string, timeout time.Duration) *script.Script {
	t.Helper()
	s, err := script.Compile(source, timeout)
	if err != nil {
		t.Fatalf("%s: %v", source, err)
	}
	return s
}

func run(s *script.Script, input string) (string, error) {
	results, err := s.Run([]byte(input), `{"id":"Ev1"}`)
	return string(bytes.Join(results, []byte(" "))), err
}

func TestResults(t *testing.T) {
	const numbers = `{"id":9007199254740993,"neg":-12345678901234567890123,"price":49.00,"pi":3.14159265358979323846,"all":[1.0,2.50],"e":1e400}`
	for _, c := range [][3]string{
		{`null`, `{}`, ``},
		{`[]`, `{}`, ``},
		{`[e, null, meta]`, `{"z":1,"a":2}`, `{"z":1,"a":2} {"id":"Ev1"}`},
		{`e`, numbers, numbers},
		{`e`, `{"a":{"n":1},"b":{"n":1.0}}`, `{"a":{"n":1},"b":{"n":1}}`},
		{`{s: Array.from("ab").join("-".repeat(2)).padStart(5, "."), keys: Object.keys(Array.prototype)}`, `{}`, `{"s":".a--b","keys":[]}`},
		{`{flat: [1, [2, [3]], , 4].flat(), deep: [[[1]], 2].flat(Infinity), same: [[1]].flat(0), parsed: JSON.parse("[1]", (_, v) => v === 1 ? 2 : v)}`, `{}`, `{"flat":[1,2,[3],4],"deep":[1,2],"same":[[1]],"parsed":[2]}`},
		{`{is: [e instanceof Array, e.constructor === Array, /a/ instanceof RegExp], two: Array(1, 2), of: Array.of(7), cut: "aXb".split(new RegExp("x", "i")), bytes: [...new Uint8Array([1, 256]).slice(1)]}`, `[]`, `{"is":[true,true,true],"two":[1,2],"of":[7],"cut":["a","b"],"bytes":[0]}`},
		{`{...e}`, numbers, numbers},
		{"{a: e.id, b: `${e.id}`, c: e.id + 1n, d: e.pi, f: JSON.stringify([e.id])}", numbers, `{"a":9007199254740993,"b":"9007199254740993","c":9007199254740994,"d":3.14159265358979323846,"f":"[9007199254740993]"}`},
		{`{price: e.price * 2, count: 49, big: 1e21}`, numbers, `{"price":98,"count":49,"big":1000000000000000000000}`},
		{`{u: undefined, f() {}, list: [undefined, NaN], at: new Date(0)}`, `{}`, `{"list":[null,null],"at":"1970-01-01T00:00:00.000Z"}`},
		{`{own: Object.keys(e), polluted: e.x ?? false}`, `{"__proto__":{"x":true}}`, `{"own":["__proto__"],"polluted":false}`},
		{`{n: e.filter(x => x > 1).length}`, `[1,2,3]`, `{"n":2}`},
		{`{has: [typeof fetch, typeof setTimeout, typeof process.env, typeof console.log(e)].join()}`, `{}`, `{"has":"undefined,undefined,undefined,undefined"}`},
	} {
		if got, err := run(mustCompile(t, "const process = (e: any, meta: any) => ("+c[0]+")", 0), c[1]); err != nil || got != c[2] {
			t.Errorf("%s\n got %s, %v\nwant %s", c[0], got, err, c[2])
		}
	}
}

func TestWaysToDefineProcess(t *testing.T) {
	for _, source := range []string{
		`function process(e) { return e }`,
		`export function process<T>(e: T): T { return e }`,
		`export default (e) => e`,
		`module.exports = {process: (e) => e}`,
		`import type {T} from "./t"; enum K {A}; class C { static #n = K.A; static same(e: T) { return e } }; let process = C.same`,
	} {
		if got, err := run(mustCompile(t, source, 0), `{"a":1}`); got != `{"a":1}` {
			t.Errorf("%s: got %s, %v", source, got, err)
		}
	}
}

func TestMistakesAtLoad(t *testing.T) {
	for source, want := range map[string]string{
		`function transform(e) { return e }`:                `must define function process`,
		`function process(e { return e }`:                   `TypeScript syntax: Expected ")"`,
		`import fs from "fs"; const process = () => fs.x()`: `cannot import fs`,
		"\nthrow new Error('early')":                        `line 2: Error: early`,
		`for (;;) {}`:                                       `time limit`,
	} {
		if _, err := script.Compile(source, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", source, err, want)
		}
	}
}

func TestAFailureSparesTheNextEvent(t *testing.T) {
	for code, want := range map[string]string{
		`throw new Error("no " + e.bad)`:             "line 4: Error: no 9007199254740993",
		`throw "plain"`:                              "line 4: plain",
		`return e.a.b`:                               "line 4: TypeError",
		`return {n: e.bad + 1}`:                      "Cannot mix BigInt",
		`return {get x() { throw "in a getter" }}`:   "in a getter",
		`for (;;) { try { for (;;) {} } catch {} }`:  "time limit of 500ms",
		`return {get x() { for (;;) {} }}`:           "time limit",
		`throw {toString() { for (;;) {} }}`:         "time limit",
		`return process(e)`:                          "endless recursion",
		`return {s: "x".repeat(1e8)}`:                "line 4: RangeError: repeat is limited",
		`return {s: "x".padEnd(1e8)}`:                "padEnd is limited",
		`Object.assign([], {length: 2e6}).fill(0)`:   "fill is limited",
		`return [...Array(4e9).keys()]`:              "Array is limited",
		`new Array(4e9).sort()`:                      "Array is limited",
		`new ArrayBuffer(1e11)`:                      "ArrayBuffer is limited",
		`new Float64Array({length: 1e10})`:           "Float64Array is limited",
		`new Uint8Array("1e11")`:                     "Uint8Array is limited",
		`JSON.parse("[".repeat(4e6))`:                "SyntaxError: JSON.parse: JSON nested more than 256",
		`new RegExp("(".repeat(4e6))`:                "RegExp is limited",
		`"a".match("(".repeat(4e6))`:                 "match is limited",
		`const a = []; a.push(a); a.flat(Infinity)`:  "endless recursion",
		`Array.from({length: 2e6})`:                  "from is limited",
		`return`:                                     "returned nothing",
		`return "text"`:                              `returned "text" where an object belongs`,
		`return [[e]]`:                               "where an object belongs",
		`return Promise.resolve(e)`:                  "remove async",
		`return {m: new Map([[1, 2]])}`:              "a Map has no JSON form",
		`e.self = e; return e`:                       "contains itself",
		`return new Array(1e6)`:                      "more than 10000 results",
		`return {s: "x".repeat(5 << 20)}`:            "more than 4 MiB",
		`return Array(6).fill({s: "x".repeat(3e6)})`: "16 MiB in all",
	} {
		timeout := script.MaxTimeout
		if strings.Contains(want, "time limit") {
			timeout = 500 * time.Millisecond
		}
		s := mustCompile(t, "interface Unused {}\nfunction process(e: any) {\n  if (!e.bad) return e\n  "+code+"\n}", timeout)
		if _, err := run(s, `{"bad":9007199254740993}`); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", code, err, want)
		}
		if got, err := run(s, `{}`); got != `{}` {
			t.Errorf("after %s: got %s, %v", code, got, err)
		}
	}
}

// Unguarded, each of these asks for gigabytes in a step that cannot be interrupted.
func TestHugeAllocationsAreRefused(t *testing.T) {
	for code, what := range map[string]string{
		`let s = "x"; while (s.length < e.n) s += s; return {s}`:       "a string or array",
		`const f = (s) => s.length < e.n ? f(s + " " + s) : s; f("x")`: "a string or array",
		`var o = {s: ""}; for (let i = 0; i < 1e4; i++) o.s += text`:   "a string or array",
		"let s = 'x'; for (;;) s = `${s}${s}`":                         "a string or array",
		`let s = "x"; for (;;) s = s.concat(s)`:                        "concat",
		`[].concat(...Array(1e4).fill(Array(1e6)))`:                    "concat",
		`Array(1e5).join(text)`:                                        "join",
		`String(Array(1e5).fill(text))`:                                "join",
		`JSON.stringify(Array(1e5).fill({text}), null, 2)`:             "JSON.stringify",
		`text.slice(0, 1e4).replaceAll("x", text)`:                     "replaceAll",
		`text.slice(0, 2e5).replace(/x/g, "$'")`:                       "replace",
		`text.replace(/x+/, "$&".repeat(1e5))`:                         "replace",
		`sparse.sort()`:                                                "sort",
		`sparse.toReversed()`:                                          "toReversed",
		`Object.assign([], {length: e.n}).map(String)`:                 "map",
		`return [...sparse]`:                                           "a string or array",
		`Array.from(sparse.keys())`:                                    "keys",
		`Math.max.apply(null, sparse)`:                                 "apply",
		`JSON.stringify({sparse})`:                                     "JSON.stringify",
		`BigInt.asUintN(e.n * 100, 1n)`:                                "asUintN",
		`return {n: 10n ** BigInt(e.n)}`:                               "the exponent of a BigInt",
	} {
		s := mustCompile(t, "function process(e) {\n  const text = 'x'.repeat(1e6), sparse = []; sparse[e.n] = 1;\n  "+code+"\n}", script.MaxTimeout)
		if _, err := run(s, `{"n":4000000000}`); err == nil || !strings.HasPrefix(err.Error(), "line 3: RangeError: "+what+" is limited") {
			t.Errorf("%s: got %v, want a limit of %s", code, err, what)
		}
	}
}

func TestGuardsChangeNoResult(t *testing.T) {
	for code, want := range map[string]string{
		`var a = 1, b = 2n, s = "x"; a += a; b **= b + b; s += s + a; return [a, b, s, a ** a]`:                           `[2,16,"xx2",4]`,
		`let i = 0; const a = [1, 2]; a[i++] += a[i++]; return [a, i]`:                                                    `[[3,2],2]`,
		`const f = (a, {b = a + a, ...c} = {d: 1}, ...[g]) => ({...c, [a + b]: g}); return f(...["k", undefined, 2])`:     `{"d":1,"kkk":2}`,
		`class A { n = 1; m = this.n + this.n }; class B extends A { constructor(...a) { super(...a) } }; return new B()`: `{"n":1,"m":2}`,
		`function* g(a) { return a + (yield a) }; const i = g(1); i.next(); return i.next(2).value`:                       `3`,
		"const a = 1; return [`${a}${a}`, String.raw`\\n${a}${a}`]":                                                       `["11","\\n11"]`,
		`const a = [1, , null]; a.push(a); return a.join("-")`:                                                            `"1---"`,
		`return ["abc".replace(/(b)/, "$1$'"), "aa".replaceAll("a", (_, i) => i)]`:                                        `["abcc","01"]`,
		`return "x".repeat(1e5).replace(/x/y, "y".repeat(1e3)).indexOf("y")`:                                              `0`,
		`return ("a" + "x".repeat(1e5)).replace(/a/g, "y".repeat(1e5)).length`:                                            `200000`,
		`return [JSON.stringify({a: [1], u: undefined}, null, 1), JSON.stringify({a: 1, b: 2}, ["b"])]`:                   `["{\n \"a\": [\n  1\n ]\n}","{\"b\":2}"]`,
		`return [Math.max.apply(null, [1, 2]), Math.max.apply(null), [2, 1].sort().concat(3).map(String)]`:                `[2,null,["1","2","3"]]`,
	} {
		s := mustCompile(t, "const process = () => ({v: (() => {"+code+"})()})", script.MaxTimeout)
		if got, err := run(s, `{}`); got != `{"v":`+want+`}` {
			t.Errorf("%s\n got %s, %v\nwant %s", code, got, err, want)
		}
	}
}

func TestMemoryLimit(t *testing.T) {
	s := mustCompile(t, `function process() { const all = []; for (;;) all.push(new ArrayBuffer(1 << 20)) }`, script.MaxTimeout)
	if _, err := run(s, `{}`); err == nil || !strings.Contains(err.Error(), "MiB of memory") {
		t.Errorf("got %v", err)
	}
}

func TestDeepInputIsRefused(t *testing.T) {
	_, err := run(mustCompile(t, `const process = () => null`, 0), strings.Repeat("[", 300)+strings.Repeat("]", 300))
	if err == nil || !strings.Contains(err.Error(), "nests deeper") {
		t.Errorf("got %v", err)
	}
}

func TestFilesAsEditorsSaveThem(t *testing.T) {
	const clean = "// Grüße\nfunction process(e) {\n  return {s: `ü\n`}\n}\n"
	windows := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	path := filepath.Join(t.TempDir(), "s.ts")
	load := func(source string) (*script.Script, error) {
		if err := os.WriteFile(path, []byte(source), 0o600); err != nil {
			t.Fatal(err)
		}
		return script.CompileFile(path, 0)
	}
	for _, source := range []string{clean, "\ufeff" + windows, wide} {
		s, err := load(source)
		if err != nil {
			t.Fatalf("%q: %v", source, err)
		}
		if got, err := run(s, `{}`); got != `{"s":"ü\n"}` {
			t.Errorf("%q: got %s, %v", source, got, err)
		}
	}
	for source, want := range map[string]string{
		"\ufeff" + windows + "let = ;":         path + ":6: TypeScript syntax",
		strings.ReplaceAll(clean, "ü", "\xfc"): "save it as UTF-8",
	} {
		if _, err := load(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTextPassesThroughUnchanged(t *testing.T) {
	s := mustCompile(t, `const process = (e) => e`, script.MaxTimeout)
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "event")
		input, _ := json.Marshal(want)
		var got map[string]string
		if out, err := run(s, string(input)); err != nil || json.Unmarshal([]byte(out), &got) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %s, %v; want %s", out, err, input)
		}
	})
}

func TestGuardsAreNotSeenAndOptionalCallsTakeSpreads(t *testing.T) {
	s := mustCompile(t, `const process = (e) => ({
		method: [[].map.name, [].map.length], hidden: Object.keys(globalThis).filter((name) => name[0] == "%"),
		calls: [e.no?.f(...[1]), e.no?.(...[1]), e.text?.slice(...[1, 3])],
	})`, time.Minute)
	const want = `{"method":["map",1],"hidden":[],"calls":[null,null,"bc"]}`
	if got, err := run(s, `{"text":"abcd"}`); got != want || err != nil {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}
