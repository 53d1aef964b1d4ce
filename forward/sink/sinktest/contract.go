package sinktest

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/test/harness"
)

// Destination is a running place to deliver to.
type Destination struct {
	// Settings make a sink that delivers an event's "text" field, and perhaps more.
	Settings sink.Settings
	// Secrets are the parts of Settings that must never be shown.
	Secrets []string
	// Texts returns the "text" of each event that has arrived, in order within a key.
	Texts func() []string
	// Switch takes the destination away. If it can also Stall, as a Port can, that is tested too.
	Switch interface {
		Down()
		Up()
	}
}

// Run checks the contract of package sink, with a new destination for each part of it.
func Run(t *testing.T, start func(t *testing.T) Destination) {
	for name, test := range map[string]func(*testing.T, Destination, sink.Sink){
		"keeps each key's order":            keepsOrder,
		"keeps text intact":                 keepsText,
		"renders purely and hides secrets":  rendersPurely,
		"checks without delivering":         checksWithoutDelivering,
		"outlasts an outage":                outlastsOutage,
		"gives up when its context is done": heedsContext,
	} {
		t.Run(name, func(t *testing.T) {
			before := goleak.IgnoreCurrent()
			t.Cleanup(func() {
				harness.Eventually(t, "all goroutines to end", func() bool { return goleak.Find(before) == nil })
			})
			d := start(t)
			// A sink must start while its destination is down.
			d.Switch.Down()
			s := Build(t, d.Settings, sink.Env{Name: "out"})
			d.Switch.Up()
			test(t, d, s)
		})
	}
}

func (d Destination) await(t *testing.T, n int) []string {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d events", n), func() bool { return len(d.Texts()) >= n })
	return d.Texts()
}

func (d Destination) wantHidden(t *testing.T, shown string, more ...string) {
	t.Helper()
	for _, secret := range slices.Concat(d.Secrets, more) {
		if strings.Contains(shown, secret) {
			t.Errorf("%q shows %q", shown, secret)
		}
	}
}

func keepsOrder(t *testing.T, d Destination, s sink.Sink) {
	const keys = 4
	traits := s.Traits()
	each := min(3*traits.BatchSize, 1500)
	// Each caller has keys of its own, interleaved.
	callers := make([][]*event.Event, min(traits.Concurrency, keys))
	for n := range each {
		for k := range keys {
			key, caller := fmt.Sprint("C", k), k%len(callers)
			callers[caller] = append(callers[caller], Note(key, n, fmt.Sprint(key, " ", n)))
		}
	}
	var running sync.WaitGroup
	for _, events := range callers {
		messages := Render(t, s, events...)
		running.Go(func() {
			if err := deliver(t, s, messages); err != nil {
				t.Error(err)
			}
		})
	}
	running.Wait()
	next := map[string]int{}
	for _, text := range d.await(t, keys*each) {
		key, _, _ := strings.Cut(text, " ")
		if want := fmt.Sprint(key, " ", next[key]); text != want {
			t.Fatalf("got %q, want %q", text, want)
		}
		next[key]++
	}
}

func keepsText(t *testing.T, d Destination, s sink.Sink) {
	text := "\"quoted\" \\ é 世界 🎉 =20 %s ${text}\n.\n\tlast line " + strings.Repeat("long", 1000)
	e := Note("C1", 1, text)
	e.ID = "odd\r\nid: é"
	Deliver(t, s, e)
	if got := d.await(t, 1); len(got) != 1 || got[0] != text {
		t.Errorf("got %q, want %q once", got, text)
	}
}

func rendersPurely(t *testing.T, d Destination, s sink.Sink) {
	e := Note("C1", 1, "hello")
	messages := Render(t, s, e, e)
	if !reflect.DeepEqual(messages[0], messages[1]) || messages[0].Event != e || !reflect.DeepEqual(e, Note("C1", 1, "hello")) {
		t.Errorf("two renderings of %+v gave %+v", e, messages)
	}
	preview, traits := s.Preview(messages[0]), s.Traits()
	if !strings.Contains(preview.Body, "hello") {
		t.Errorf("preview %+v lacks the text", preview)
	}
	if traits.Target == "" || traits.Concurrency < 1 || traits.BatchSize < 1 {
		t.Errorf("incomplete traits: %+v", traits)
	}
	d.wantHidden(t, fmt.Sprint(preview, traits))
}

func checksWithoutDelivering(t *testing.T, d Destination, s sink.Sink) {
	if err := s.Check(t.Context()); err != nil {
		t.Errorf("Check: %v", err)
	}
	Deliver(t, s, Note("C1", 1, "first"))
	if got := d.await(t, 1); !slices.Equal(got, []string{"first"}) {
		t.Errorf("got %q, want only the event", got)
	}
	d.Switch.Down()
	err := s.Check(t.Context())
	if err == nil {
		t.Fatal("Check passed while the destination is down")
	}
	d.wantHidden(t, err.Error())
}

func outlastsOutage(t *testing.T, d Destination, s sink.Sink) {
	Deliver(t, s, Note("C1", 1, "before"))
	d.await(t, 1)
	d.Switch.Down()
	e := Note("C1", 2, "meanwhile")
	// The first attempt may meet the old connection as it breaks.
	first, second := Send(t, s, e)[0], Send(t, s, e)[0]
	if first.Status != sink.Failed && first.Status != sink.Unreachable || second.Status != sink.Unreachable || second.Cause == "" {
		t.Errorf("got %+v and %+v, want Unreachable with a cause", first, second)
	}
	d.wantHidden(t, first.Cause+second.Cause, "meanwhile")
	d.Switch.Up()
	Deliver(t, s, e)
	if got, want := d.await(t, 2), []string{"before", "meanwhile"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func heedsContext(t *testing.T, d Destination, s sink.Sink) {
	port, ok := d.Switch.(interface{ Stall() })
	if !ok {
		t.Skip("this destination cannot stall")
	}
	port.Stall()
	ctx, cancel := context.WithCancel(t.Context())
	defer time.AfterFunc(50*time.Millisecond, cancel).Stop()
	outcomes := make([]sink.Outcome, 1)
	s.Send(ctx, Render(t, s, Note("C1", 1, "stuck")), outcomes)
	// A sink that waited for its own timeout would give that as the cause.
	if got := outcomes[0]; got.Status != sink.Failed && got.Status != sink.Unreachable || !strings.Contains(got.Cause, "cancelled") {
		t.Errorf("got %+v, want a cancelled attempt", got)
	}
}
