package event

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"pgregory.net/rapid"
)

var arrival = time.Unix(1_800_000_000, 0)

const mention = `{"token":"SECRET","team_id":"T1","context_team_id":"T1","context_enterprise_id":null,"api_app_id":"A1",` +
	`"event":{"user":"U1","type":"app_mention","ts":"1800000000.000100","client_msg_id":"0b1c5b0e-52a1-4c0e-9d53-3c1d0a7f6e21",` +
	`"text":"<@U2> could you look at the nightly build? It failed twice, see <https:\/\/ci.example.com\/builds\/1234>","team":"T1",` +
	`"blocks":[{"type":"rich_text","block_id":"a1B2c","elements":[{"type":"rich_text_section","elements":[{"type":"user","user_id":"U2"},` +
	`{"type":"text","text":" could you look at the nightly build? It failed twice, see "},{"type":"link","url":"https:\/\/ci.example.com\/builds\/1234"}]}]}],` +
	`"channel":"C1","event_ts":"1800000000.000100","channel_type":"channel"},"type":"event_callback","event_id":"Ev1","event_time":1800000000,` +
	`"authorizations":[{"enterprise_id":null,"team_id":"T1","user_id":"U2","is_bot":true,"is_enterprise_install":false}],` +
	`"is_ext_shared_channel":false,"event_context":"4-eyJldCI6ImFwcF9tZW50aW9uIiwidGlkIjoiVDEiLCJhaWQiOiJBMSIsImNpZCI6IkMxIn0"}`

func parse(t testing.TB, contentType, body string) *Event {
	t.Helper()
	request, err := ParseSlack("slack", []byte(body), contentType, arrival)
	if err != nil {
		t.Fatalf("ParseSlack(%s): %v", body, err)
	}
	return &request.Event
}

func nested(depth int) string {
	return strings.Repeat(`{"message":`, depth) + "1" + strings.Repeat("}", depth)
}

func TestParseEvent(t *testing.T) {
	body := []byte(mention)
	got, err := ParseSlack("slack", body, JSONType+"; charset=utf-8", arrival)
	want := Request{Event: Event{
		ID: "Ev1", Source: "slack", Origin: "slack/A1", Type: "app_mention", Key: "C1", Time: arrival, Kind: SlackEvent,
		JSON: []byte(strings.Replace(mention, `"token":"SECRET",`, "", 1)),
	}}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v\nwant %+v", got, err, want)
	}
	if string(body) != mention {
		t.Error("the caller's body was changed")
	}
}

func TestParseChallenge(t *testing.T) {
	got, err := ParseSlack("slack", []byte(`{"challenge":"a\/b","type":"url_verification"}`), JSONType, arrival)
	if err != nil || got.Challenge != "a/b" || got.JSON != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestKeyIsChannelElseUserElseTeam(t *testing.T) {
	for inner, want := range map[string]string{
		`"user":"U1","channel":{"id":"C1"}`: "C1",
		`"user":{"id":"U1"},"channel":""`:   "U1",
		`"channel":7,"user":null`:           "T1",
	} {
		if got := parse(t, JSONType, `{"team_id":"T1","event":{"type":"x",`+inner+`}}`).Key; got != want {
			t.Errorf("%s: key %q, want %q", inner, got, want)
		}
	}
}

func TestOnlyTheTokenIsCut(t *testing.T) {
	for _, c := range []struct{ contentType, body, want string }{
		{JSONType, `{"token":"x"}`, `{}`},
		{JSONType, `{"a":1.0,"token":"x"}`, `{"a":1.0}`},
		{JSONType, "{\n  \"token\" : \"x\",\n  \"a\": 1\n}\n", "{\n  \"a\": 1\n}\n"},
		{JSONType, `{"token":1,"a":{"token":"y"},"token":"x","\u0074oken":["\""]}`, `{"a":{"token":"y"}}`},
		{FormType, "token=x&command=%2fa&text=a+b%20c;", "command=%2fa&text=a+b%20c;"},
		{FormType, "command=/a&%74oken=x&text=token%3Dy&token=z", "command=/a&text=token%3Dy"},
		{FormType, "payload=%7b%22a%22:%22%C3%A9+%22%2C%22token%22%3A%22x%22,%22b%22:1%7D&token=x", "payload=%7b%22a%22:%22%C3%A9+%22%2C%22b%22:1%7D"},
	} {
		contentType, got := SlackRequest(parse(t, c.contentType, c.body))
		if string(got) != c.want || contentType != c.contentType {
			t.Errorf("%s\ngot  %s (%s)\nwant %s", c.body, got, contentType, c.want)
		}
	}
}

func TestCommandBecomesJSONAndBack(t *testing.T) {
	const form = "command=%2Fdeploy&text=%22caf%C3%A9%22+%26+more%0A&channel_id=C1&user_id=U1&api_app_id=A1"
	e := parse(t, FormType+"; charset=utf-8", "token=x&"+form)
	const want = `{"command":"/deploy","text":"\"café\" & more\n","channel_id":"C1","user_id":"U1","api_app_id":"A1"}`
	if string(e.JSON) != want || e.Type != SlashCommand || e.Key != "C1" || e.Origin != "slack/A1" {
		t.Errorf("got %+v with %s", e, e.JSON)
	}
	e.Form = nil
	if _, rebuilt := SlackRequest(e); string(rebuilt) != form {
		t.Errorf("rebuilt %s", rebuilt)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct {
		contentType, body string
		want              error
	}{
		{JSONType, ``, errNotObject},
		{JSONType, `[]`, errNotObject},
		{JSONType, `{"a":1`, errSyntax},
		{JSONType, `{"a":1,}`, errSyntax},
		{JSONType, `{} {}`, errSyntax},
		{JSONType, `{"event":{"type":"a" "b":1}}`, errSyntax},
		{JSONType, "{\"a\":\"\xff\"}", errEncoding},
		{JSONType, nested(MaxDepth + 1), errDepth},
		{JSONType, `{"type":"url_verification"}`, errNoChallenge},
		{FormType, `{"token":"x"}`, errFormShape},
		{FormType, `payload={}&payload={}`, errFormShape},
		{FormType, `command=%zz`, errFormEscape},
		{FormType, `command=%ff`, errEncoding},
		{FormType, `payload={`, errSyntax},
		{FormType, strings.Repeat("command=a&", maxFormFields), errFormFields},
	} {
		if _, err := ParseSlack("slack", []byte(c.body), c.contentType, arrival); !errors.Is(err, c.want) {
			t.Errorf("%.40q: got %v, want %v", c.body, err, c.want)
		}
	}
	parse(t, JSONType, nested(MaxDepth))
	parse(t, JSONType, `{"text":"\"`+strings.Repeat("[{", MaxDepth)+`"}`)
}

func TestIDsOfRequestsWithoutOne(t *testing.T) {
	id := func(contentType, body, timestamp string, arrived time.Time) string {
		request, err := Incoming{ContentType: contentType, Body: []byte(body), Timestamp: timestamp, Arrived: arrived}.Parse()
		if err != nil || !usableID([]byte(request.ID)) {
			t.Fatalf("%s: id %q, %v", body, request.ID, err)
		}
		return request.ID
	}
	for _, c := range []struct {
		name, contentType, body, secondTimestamp string
		same                                     bool
	}{
		{"a retry that is signed anew", JSONType, `{"type":"app_rate_limited","minute_rate_limited":60}`, "2", true},
		{"an event_id unfit for a header", JSONType, `{"event_id":"a\nb"}`, "2", true},
		{"a replayed command", FormType, "command=/deploy", "1", true},
		{"the same command typed again", FormType, "command=/deploy", "2", false},
		{"the same letter typed twice in a second", FormType, `payload={"type":"block_suggestion"}`, "1", false},
	} {
		a, b := id(c.contentType, c.body, "1", arrival), id(c.contentType, c.body, c.secondTimestamp, arrival.Add(time.Millisecond))
		if (a == b) != c.same {
			t.Errorf("%s: ids %s and %s", c.name, a, b)
		}
	}
	if id(JSONType, `{"minute_rate_limited":60}`, "1", arrival) == id(JSONType, `{"minute_rate_limited":120}`, "1", arrival) {
		t.Error("different bodies share an id")
	}
}

// checkAgainstStandardLibrary holds the parser to what encoding/json makes of body.
func checkAgainstStandardLibrary(t interface{ Fatalf(string, ...any) }, body []byte) {
	if errors.Is(checkText(body), errDepth) {
		return
	}
	valid := json.Valid(body) && utf8.Valid(body)
	if err := ValidJSON(body); (err == nil) != valid {
		t.Fatalf("ValidJSON(%q) = %v", body, err)
	}
	var want map[string]json.RawMessage
	isObject := valid && json.Unmarshal(body, &want) == nil && want != nil
	delete(want, "token")
	for contentType, sent := range map[string]string{JSONType: string(body), FormType: "payload=" + url.QueryEscape(string(body))} {
		request, err := ParseSlack("slack", []byte(sent), contentType, arrival)
		if errors.Is(err, errNoChallenge) || request.Challenge != "" {
			continue
		}
		if (err == nil) != isObject {
			t.Fatalf("ParseSlack(%q): %v", sent, err)
		}
		if err != nil {
			continue
		}
		var got map[string]json.RawMessage
		if err := json.Unmarshal(request.JSON, &got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%q became %q", sent, request.JSON)
		}
		if contentType == FormType && !bytes.Equal(request.Form, formOf(SlackInteraction, request.JSON)) {
			t.Fatalf("form %q does not hold %q", request.Form, request.JSON)
		}
		if line := AppendLine(nil, Masked(&request.Event).JSON); !json.Valid(line) || bytes.ContainsAny(line, "\r\n") {
			t.Fatalf("%q, masked and on one line, is %q", body, line)
		}
	}
}

func TestParseAgreesWithStandardLibrary(t *testing.T) {
	space := rapid.SampledFrom([]string{"", " ", "\r\n\t"})
	name := rapid.SampledFrom([]string{`"token"`, `"t\u006fken"`, `"event"`, `"user"`, `"authorizations"`, `"trigger_id"`, `"é\""`})
	value := rapid.SampledFrom([]string{`"x"`, `"\\"`, `-1.5e3`, `null`, `{"token":"y","id":[]}`, `[{"is_bot":true},2]`, `"\"token\":"`, `{`})
	rapid.Check(t, func(t *rapid.T) {
		members := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) string {
			gap := space.Draw(t, "space")
			return gap + name.Draw(t, "name") + gap + ":" + gap + value.Draw(t, "value") + space.Draw(t, "space")
		}), 0, 5).Draw(t, "members")
		checkAgainstStandardLibrary(t, []byte("{"+strings.Join(members, ",")+"}"))
	})
}

func FuzzParseSlack(f *testing.F) {
	for _, seed := range []string{
		`{"token":"x","event":{"type":"a","item":{"ts":"1"},"user":{"id":"\ud83d"}},"authorizations":[{"is_bot":true},1]}`,
		`{"a":"https:\/\/hooks.slack.com\/a\/b","trigger_id":"\"", "token":1}`, `{}"`, "token=x&command=%2Fa&text=b", `payload={"token":1}`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		checkAgainstStandardLibrary(t, body)
		MaskJSON(body) // It is also given the cut-off text of dead letters.
		if request, err := ParseSlack("slack", body, FormType, arrival); err == nil && !json.Valid(request.JSON) {
			t.Fatalf("form %q became %q", body, request.JSON)
		}
	})
}

func BenchmarkParse(b *testing.B) {
	body := make([]byte, len(mention))
	b.SetBytes(int64(len(body)))
	for b.Loop() {
		copy(body, mention)
		if _, err := (Incoming{Source: "slack", ContentType: JSONType, Body: body}).Parse(); err != nil {
			b.Fatal(err)
		}
	}
}
