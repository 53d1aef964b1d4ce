package forward

import (
	"slices"
	"testing"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/route"
)

var (
	plain   = route.Settings{}
	threeOf = route.Settings{Script: `function process(e) { return [{}, {}, {}] }`}
	broken  = route.Settings{Script: `function process(e) { throw new Error("oops") }`}
)

func (r *rig) expectOnceEach(s *fake, want int) {
	r.Helper()
	got := slices.Sorted(slices.Values(s.got()))
	if len(got) != want || len(slices.Compact(slices.Clone(got))) != want {
		r.Errorf("delivered %v, want %d different ones", got, want)
	}
}

func TestAStopAmidThePartsOfAnEventRepeatsNone(t *testing.T) {
	simulate(t, func(r *rig) {
		s := single().set(func(string) sink.Outcome { time.Sleep(time.Second); return ok })
		r.start(r.to("s", s, threeOf))
		r.send("a-1")
		r.pass(1500 * time.Millisecond)
		r.start(r.to("s", s, threeOf))
		r.pass(time.Minute)
		r.expectOnceEach(s, 3)
	})
}

func TestADeadLetterAheadOfTheCursorIsNotAlsoDelivered(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		picky := route.Settings{When: "n == 1 || key > 0"}
		r.start(r.to("s", s.set(always(sink.Unreachable)), picky))
		r.send("a-1", "b-2")
		r.pass(time.Second)
		r.start(r.to("s", s.set(nil), plain))
		r.pass(time.Second)
		r.check(r.Retry(r.letters()...))
		r.pass(time.Second)
		r.expect(s, "a-1", "b-2")
	})
}

func TestARouteThatBreaksWhileItsResultsAreParkedRepeatsNothing(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.start(r.to("s", s.set(always(sink.Unavailable)), plain, threeOf))
		r.send("a-1")
		r.pass(time.Second)
		r.start(r.to("s", s, plain, broken))
		s.set(nil)
		r.pass(time.Minute)
		r.expect(s, "a-1")
		r.start(r.to("s", s, plain, threeOf))
		r.check(r.Retry(r.letters()...))
		r.pass(time.Minute)
		r.expectOnceEach(s, 4)
	})
}

func TestRemovingARouteWhileItsResultsAreParkedRepeatsNoOthers(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.start(r.to("s", s.set(always(sink.Unavailable)), plain, threeOf))
		r.send("a-1")
		r.pass(time.Second)
		r.start(r.to("s", s, plain))
		s.set(nil)
		r.pass(time.Minute)
		r.expect(s, "a-1")
	})
}

func TestARouteThatIsRenamedWhileItsResultsAreParkedSendsEachOnce(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.start(r.to("s", s.set(always(sink.Unavailable)), threeOf))
		r.send("a-1", "a-2")
		r.pass(time.Second)
		r.start(r.to("s", s, route.Settings{When: "false"}, threeOf))
		s.set(nil)
		r.pass(time.Minute)
		r.expectOnceEach(s, 6)
	})
}

func TestAParkedEventMayMoveToALaneThatIsBeingSent(t *testing.T) {
	simulate(t, func(r *rig) {
		s := batched()
		r.start(r.to("s", s.set(always(sink.Unavailable)), plain))
		r.send("b-1")
		r.pass(time.Second)
		r.check(r.Pause("s"))
		r.send(series("a", 2, 9)...)

		s.render = func(*event.Event) sink.Message { return sink.Message{Lane: "one"} }
		r.start(r.to("s", s.set(nil), route.Settings{Fields: []route.Field{{Name: "m", Expression: "n"}}}))
		r.check(r.workers["s"].do(func() error {
			// Which of the two lanes comes first depends on the timing of a real start.
			w := r.workers["s"]
			w.read()
			for _, l := range w.all {
				if len(l.queue) > 0 {
					l.join(&w.fresh, 0)
				}
			}
			return nil
		}))
		r.check(r.Resume("s"))
		r.pass(time.Minute)
		r.expectOnceEach(s, 9)
	})
}
