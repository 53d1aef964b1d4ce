package forward

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/route"
)

func TestABatchKeepsTheOrderOfArrivalAcrossKeys(t *testing.T) {
	simulate(t, func(r *rig) {
		s := batched()
		r.start(r.to("s", s))
		var ids []string
		for n := range 300 {
			ids = append(ids, fmt.Sprint("k", n*n%7, "-", n))
		}
		r.send(ids...)
		r.pass(time.Second)
		r.expect(s, ids...)
	})
}

func TestARejectedEventDiesAtOnceAndItsKeyGoesOn(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.start(r.to("s", s.set(onlyFor("a-2", sink.Rejected))))
		r.send("a-1", "a-2", "a-3")
		r.pass(time.Second)
		r.expect(s, "a-1", "a-3")
		r.expectFate("a-1", FateDelivered)
		r.expectFate("a-2", FateDead)
		letters := r.letters()
		if len(letters) != 1 || letters[0].Cause != "rejected" || letters[0].Detail != "detail" {
			r.Fatalf("letters: %+v", letters)
		}
		s.set(nil)
		r.check(r.Retry(letters[0], letters[0]))
		r.check(r.Retry(letters[0]))
		r.pass(time.Second)
		r.expect(s, "a-1", "a-3", "a-2")
		r.expectFate("a-2", FateDelivered)
	})
}

func TestAFailingEventHoldsOnlyItsKeyAndDiesAfterFifteenMinutes(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.start(r.to("s", s.set(onlyFor("a-1", sink.Failed))))
		r.send("a-1", "a-2", "b-1")
		r.pass(10 * time.Minute)
		r.expectFate("a-1", FateRetrying)
		r.expectFate("a-2", FateWaiting)
		if got := r.status("s"); got.Breaker != "closed" || got.Parked != 2 || time.Since(got.Oldest) != 10*time.Minute {
			r.Errorf("status: %+v", got)
		}
		// A restart does not renew its patience.
		r.start(r.to("s", s))
		r.send("b-2", "a-3")
		r.pass(4 * time.Minute)
		r.expect(s, "b-1", "b-2")
		r.pass(90 * time.Second)
		r.expect(s, "b-1", "b-2", "a-2", "a-3")
		r.expectFate("a-1", FateDead)
	})
}

func TestUnavailableForOneEventCountsAsFailedOnlyWhileOthersSucceed(t *testing.T) {
	simulate(t, func(r *rig) {
		d := r.to("s", single().set(onlyFor("a", sink.Unavailable)))
		d.DeadAfter = time.Minute
		r.start(d)
		r.send("a-1")
		r.pass(5 * time.Minute)
		if got := r.status("s"); got.DeadLetters != 0 || got.Breaker != "closed" || !got.Events.Down {
			r.Fatalf("alone: %+v", got)
		}
		for _, id := range series("b", 1, 70) {
			r.send(id)
			r.pass(time.Second)
		}
		if got := r.status("s"); got.DeadLetters != 1 || got.Down || got.Events.Died != 1 {
			r.Fatalf("among others: %+v", got)
		}
	})
}

func TestAnOutageKillsNothingAndEndsWithinTenSeconds(t *testing.T) {
	for _, status := range []sink.Status{sink.Unreachable, sink.Unavailable, sink.Failed} {
		t.Run(status.String(), func(t *testing.T) {
			bothKinds(t, func(r *rig, s *fake) {
				other := batched()
				d := r.to("s", s.set(always(status)))
				d.DeadAfter = time.Minute
				r.start(d, r.to("other", other))
				for n := range 300 {
					r.send(fmt.Sprint("k", n%5, "-", n))
					r.pass(time.Second)
				}
				got := r.status("s")
				if got.Breaker == "closed" || !got.Down || got.DeadLetters != 0 || got.Backlog != 300 || s.attempts > 400 || len(other.got()) != 300 {
					r.Fatalf("after %d attempts: %+v", s.attempts, got)
				}
				if status == sink.Unreachable && got.Parked > 0 {
					r.Errorf("%d events were parked, though the cursor could have waited", got.Parked)
				}
				s.set(nil)
				r.pass(10 * time.Second)
				if got := r.status("s"); got.Breaker != "closed" || got.Down || got.Backlog != 0 || len(s.got()) != 300 {
					r.Fatalf("%d delivered: %+v", len(s.got()), got)
				}
			})
		})
	}
}

func TestAProbeFindsTheGoodKeyBehindBadOnes(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		r.padding = 20 << 10
		r.start(r.to("s", s.set(onlyFor("bad", sink.Failed))))
		r.send("bad1-0", "bad2-0", "bad3-0", "bad4-0")
		r.pass(time.Minute)
		r.send(append(series("bad1", 1, 500), "good-1")...)
		r.pass(4 * time.Second)
		r.expect(s, "good-1")
		r.pass(time.Minute)
		if got := r.status("s").Breaker; got != "closed" {
			r.Errorf("the same bad keys left the breaker %s", got)
		}
	})
}

func TestAfterARestartKeysThatFailedBeforeDoNotTakeAllTheProbes(t *testing.T) {
	simulate(t, func(r *rig) {
		s := single().set(onlyFor("bad", sink.Failed))
		r.start(r.to("s", s))
		for n := range 50 {
			r.send(fmt.Sprint("bad", n, "-1"))
		}
		r.pass(3 * time.Minute)
		r.start(r.to("s", s))
		r.pass(time.Second)
		r.send("good-1")
		r.pass(4 * time.Second)
		r.expect(s, "good-1")
	})
}

func TestASlowKeyThatFillsTheWindowHoldsUpNoOther(t *testing.T) {
	simulate(t, func(r *rig) {
		r.padding = 20 << 10
		s := single().set(func(id string) sink.Outcome {
			if id == "slow-1" {
				time.Sleep(time.Minute)
			}
			return ok
		})
		r.start(r.to("s", s))
		r.send(append(series("slow", 1, 500), "quick-1")...)
		r.pass(3 * time.Second)
		r.expect(s, "quick-1")
		r.pass(time.Minute)
		r.expect(s, append([]string{"quick-1"}, series("slow", 1, 500)...)...)
	})
}

func TestWaitsAreObeyed(t *testing.T) {
	for status, meanwhile := range map[sink.Status][]string{sink.Wait: nil, sink.WaitLane: {"b-1"}} {
		simulate(t, func(r *rig) {
			s := single().set(onlyFor("a", status))
			r.start(r.to("s", s))
			r.send("a-1")
			r.pass(time.Second)
			s.set(nil)
			r.send("b-1", "a-2")
			r.pass(28 * time.Second)
			r.expect(s, meanwhile...)
			r.pass(2 * time.Second)
			if got := s.got(); len(got) != 3 || slices.Index(got, "a-1") > slices.Index(got, "a-2") {
				r.Errorf("after the wait: %v", got)
			}
		})
	}
}

func TestAlertsAndOtherSourcesOvertakeABacklog(t *testing.T) {
	simulate(t, func(r *rig) {
		r.padding = 100 << 10
		s := (&fake{}).set(func(string) sink.Outcome { time.Sleep(time.Second); return ok })
		r.start(r.to("s", s))
		r.sendFrom("csv", event.Data, series("file", 1, 300)...)
		r.pass(1500 * time.Millisecond)
		r.send("channel-1")
		r.sendFrom(event.AlertSource, event.Data, "job-1")
		r.pass(100 * time.Second)
		if got := s.got(); slices.Index(got, "job-1") != 2 || !slices.Contains(got, "channel-1") {
			r.Errorf("delivered %v", got)
		}
	})
}

func TestAnAlertsOwnFailureIsNoTrouble(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start(r.to("down", single().set(always(sink.Unreachable))), r.to("picky", single().set(always(sink.Rejected))))
		r.sendFrom(event.AlertSource, event.Data, "job-1")
		r.pass(time.Minute)
		down, picky := r.status("down"), r.status("picky")
		if !down.Down || picky.DeadLetters != 1 || down.Events != (Trouble{}) || picky.Events != (Trouble{}) {
			r.Errorf("%+v\n%+v", down, picky)
		}
	})
}

func TestARetryRunsTheMendedRouteAndRepeatsNoOther(t *testing.T) {
	simulate(t, func(r *rig) {
		s := batched()
		r.start(r.to("s", s, plain, broken))
		r.send("a-1")
		r.pass(time.Second)
		r.expect(s, "a-1")
		r.start(r.to("s", s, plain, route.Settings{Script: `function process(e) { return [{a: 1}, {a: 2}] }`}))
		r.check(r.Retry(r.letters()...))
		r.pass(time.Second)
		if got := s.got(); len(got) != 3 || slices.Contains(got[1:], "a-1") || got[1] == got[2] || len(r.letters()) != 0 {
			r.Errorf("delivered %v, with %d letters left", got, len(r.letters()))
		}
	})
}

func TestOnlyTheFailedPartOfAnEventIsSentAgain(t *testing.T) {
	simulate(t, func(r *rig) {
		calls := 0
		s := single().set(func(string) sink.Outcome {
			if calls++; calls == 2 {
				return sink.Outcome{Status: sink.Failed, Cause: "HTTP 500"}
			}
			return ok
		})
		r.start(r.to("s", s, threeOf))
		r.send("a-1")
		r.pass(time.Second)
		if got := s.got(); len(got) != 3 || !slices.IsSorted(got) || calls != 4 {
			r.Errorf("delivered %v in %d calls", got, calls)
		}
	})
}

func TestAWaitThatTheSinkAskedForIsNotTimeSpentFailing(t *testing.T) {
	for _, wait := range []sink.Status{sink.Wait, sink.WaitLane} {
		simulate(t, func(r *rig) {
			answers := []sink.Status{sink.Unavailable, wait, sink.Failed, sink.Delivered}
			s := single()
			r.start(r.to("s", s.set(func(string) sink.Outcome {
				return sink.Outcome{Status: answers[s.attempts-1], Cause: "maintenance", After: 20 * time.Minute}
			})))
			r.send("a-1")
			r.pass(21 * time.Minute)
			r.expect(s, "a-1")
		})
	}
}

func TestASlowKeyHoldsUpNoOtherDuringAReplay(t *testing.T) {
	simulate(t, func(r *rig) {
		r.start()
		for n := range 100 {
			r.send(fmt.Sprint("old", n, "-1"))
		}
		s := single().set(func(id string) sink.Outcome {
			if id != "quick-1" {
				time.Sleep(10 * time.Second)
			}
			return ok
		})
		r.start(r.to("s", s))
		_, err := r.Replay(r.Context(), ReplayRequest{Sink: "s"})
		r.check(err)
		r.padding = 20 << 10
		r.send(append(series("slow", 1, 500), "quick-1")...)
		r.pass(3 * time.Second)
		r.expect(s, "quick-1")
	})
}

func TestSlowRoutesOfOneSourceLeaveAnotherItsTurn(t *testing.T) {
	simulate(t, func(r *rig) {
		s := batched()
		s.render = func(*event.Event) sink.Message { time.Sleep(time.Millisecond); return sink.Message{} }
		r.start(r.to("s", s))
		r.check(r.Pause("s"))
		r.sendFrom("csv", event.Data, series("file", 1, 1000)...)
		r.send(series("channel", 1, 1000)...)
		r.check(r.Resume("s"))
		r.pass(time.Minute)
		early := s.got()[:1000]
		if rows := len(slices.DeleteFunc(early, func(id string) bool { return id[0] != 'f' })); rows < 400 || rows > 600 {
			r.Errorf("%d of the first 1000 were rows", rows)
		}
	})
}

func TestAWindowCountsAllThatItsPagesKeepInMemory(t *testing.T) {
	simulate(t, func(r *rig) {
		r.padding = 1 << 10
		s := single().set(always(sink.Wait))
		s.render = func(*event.Event) sink.Message { time.Sleep(2 * turnLimit); return sink.Message{} }
		r.start(r.to("s", s))
		r.send(series("a", 1, 500)...)
		r.pass(25 * time.Second)
		w := r.workers["s"]
		w.mu.Lock()
		defer w.mu.Unlock()
		var kept int
		for _, p := range w.liveFeed("slack").window {
			kept += len(p.records) * r.padding
		}
		if kept == 0 || kept > w.windowBytes+pageBytes {
			r.Errorf("a window of %d bytes keeps %d", w.windowBytes, kept)
		}
	})
}

func TestABacklogBehindAFilterDrainsWithoutRests(t *testing.T) {
	simulate(t, func(r *rig) {
		r.padding = 20 << 10
		s := batched()
		r.start(r.to("s", s, route.Settings{When: "n % 10 == 0"}))
		r.send(series("a", 1, 500)...)
		r.pass(2 * batchSpacing)
		if got := len(s.got()); got != 50 {
			r.Errorf("%d of 50 were delivered", got)
		}
	})
}
