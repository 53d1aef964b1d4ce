package verify

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/slackgate/slackgate/internal/secret"
)

var body = []byte(`{"type":"event_callback"}`)

func signed(s secret.Text, age time.Duration) http.Header {
	h := http.Header{}
	Sign(h, s, body, time.Now().Add(-age))
	return h
}

func with(h http.Header, name, value string) http.Header {
	h.Set(name, value)
	return h
}

func TestSignMatchesSlacksExample(t *testing.T) {
	const form = "token=xyzz0WbapA4vBCDEFasx0q6G&team_id=T1DC2JH3J&team_domain=testteamnow&channel_id=G8PSS9T3V&channel_name=foobar" +
		"&user_id=U2CERLKJA&user_name=roadrunner&command=%2Fwebhook-collect&text=&response_url=https%3A%2F%2Fhooks.slack.com%2Fcommands" +
		"%2FT1DC2JH3J%2F397700885554%2F96rGlfmibIGlgcZRskXaIFfN&trigger_id=398738663015.47445629121.803a0bc887a14d10d2c447fce8b6703c"
	h := http.Header{}
	Sign(h, "8f742231b10e8888abcd99yyyzzz85a5", []byte(form), time.Unix(1531420618, 0))
	if got := h.Get(SignatureHeader); got != "v0=a2114d57b48eac39b9ad189dd8316235a7b4a8d21a10bd27519666489c69b503" {
		t.Errorf("signature %s", got)
	}
}

func TestCheck(t *testing.T) {
	secrets := Secrets{"", "new", "old"}
	for name, c := range map[string]struct {
		header http.Header
		want   error
	}{
		"first secret":          {signed("new", 0), nil},
		"second secret":         {signed("old", 4*time.Minute), nil},
		"other secret":          {signed("other", 0), ErrMismatch},
		"empty secret":          {signed("", 0), ErrMismatch},
		"other secret, and old": {signed("other", time.Hour), ErrMismatch},
		"changed timestamp":     {with(signed("new", 0), TimestampHeader, signed("new", time.Minute).Get(TimestampHeader)), ErrMismatch},
		"no headers":            {http.Header{}, ErrUnsigned},
		"garbled signature":     {with(signed("new", 0), SignatureHeader, "v0=zz"), ErrUnsigned},
		"garbled timestamp":     {with(signed("new", 0), TimestampHeader, "now"), ErrUnsigned},
	} {
		if err := secrets.Check(c.header, body); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
	if err := secrets.Check(signed("new", 0), append([]byte(" "), body...)); !errors.Is(err, ErrMismatch) {
		t.Errorf("altered body: got %v", err)
	}
}

func TestCheckSaysHowFarTheClockIsOff(t *testing.T) {
	for age, side := range map[time.Duration]string{6 * time.Minute: "ahead", -time.Hour: "behind"} {
		err := Secrets{"new", "old"}.Check(signed("old", age), body)
		stale, ok := errors.AsType[*StaleError](err)
		if !ok || (stale.Skew-age).Abs() > 30*time.Second || !strings.Contains(err.Error(), side) {
			t.Errorf("signed %s ago: got %v", age, err)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	for name, body := range map[string][]byte{"set-up only": nil, "1.2 KB": bytes.Repeat([]byte("x"), 1200)} {
		b.Run(name, func(b *testing.B) {
			secrets, h := Secrets{"8f742231b10e8888abcd99yyyzzz85a5"}, http.Header{}
			Sign(h, secrets[0], body, time.Now())
			for b.Loop() {
				if err := secrets.Check(h, body); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
