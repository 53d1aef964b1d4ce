package forward

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/route"
)

var seeds = flag.Int("seeds", 12, "how many runs of random faults to try")

// Under any mix of outcomes, restarts and power cuts, each event is delivered or
// dead, first deliveries keep their order, and only a power cut repeats one.
func TestNothingIsLostOrReorderedUnderRandomFaults(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			bothKinds(t, func(r *rig, s *fake) {
				powerCuts := seed%2 == 1
				sent := r.torment(s, seed, powerCuts)
				s.set(flaky(seed, 0))
				ctx, cancel := context.WithTimeout(r.Context(), 5*time.Minute)
				defer cancel()
				r.Drain(ctx)
				r.audit(s, sent, powerCuts)
			})
		})
	}
}

func (r *rig) torment(s *fake, seed uint64, powerCuts bool) (sent int) {
	random := rand.New(rand.NewPCG(seed, 0))
	keys := []int{1, 4, 200}[seed%3]
	r.padding = []int{0, 0, 0, 0, 0, 15 << 10}[seed/2%6]
	destination := func() *Destination {
		d := r.to("s", s)
		d.DeadAfter = 5 * time.Second
		return d
	}
	s.set(flaky(seed, 0))
	r.start(destination())
	for range 60 {
		switch random.IntN(10) {
		case 0, 1:
			s.set(flaky(random.Uint64(), []int{0, 5, 50, 100}[random.IntN(4)]))
		case 2:
			disk := r.disk
			if powerCuts {
				disk = r.disk.CrashClone(vfs.CrashCloneCfg{})
			}
			r.shut()
			r.disk = disk
			r.start(destination())
		case 3, 4, 5:
			r.pass(time.Duration(random.IntN(3000)) * time.Millisecond)
		default:
			var ids []string
			for range random.IntN(60) {
				sent++
				ids = append(ids, fmt.Sprint("k", random.IntN(keys), "-", sent))
			}
			r.send(ids...)
		}
	}
	return sent
}

// flaky answers a share of attempts with any outcome, and is sometimes slow. What
// it rejects it always rejects, as a real destination would.
func flaky(seed uint64, percent int) func(string) sink.Outcome {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(seed, 1))
	return func(id string) sink.Outcome {
		mu.Lock()
		delay, fails := []time.Duration{0, 0, time.Millisecond, 300 * time.Millisecond}[random.IntN(4)], random.IntN(100) < percent
		status := []sink.Status{sink.Failed, sink.Unreachable, sink.Unavailable, sink.Wait, sink.WaitLane}[random.IntN(5)]
		mu.Unlock()
		time.Sleep(delay)
		switch {
		case strings.HasSuffix(id, "13"):
			return sink.Outcome{Status: sink.Rejected, Cause: "rejected"}
		case fails:
			return sink.Outcome{Status: status, Cause: status.String(), After: 100 * time.Millisecond}
		}
		return ok
	}
}

func (r *rig) audit(s *fake, sent int, powerCuts bool) {
	settled, latest := map[string]bool{}, map[string]int{}
	for _, letter := range r.letters() {
		settled[letter.Event.ID] = true
	}
	for _, id := range s.got() {
		if settled[id] {
			if !powerCuts {
				r.Errorf("%s was delivered twice, or is also dead", id)
			}
			continue
		}
		settled[id] = true
		key, number, _ := strings.Cut(id, "-")
		n, _ := strconv.Atoi(number)
		if n < latest[key] {
			r.Errorf("%s first came after %s-%d", id, key, latest[key])
		}
		latest[key] = max(n, latest[key])
	}
	if got := r.status("s"); len(settled) != sent || got.Backlog != 0 || s.overlap {
		r.Errorf("%d of %d are delivered or dead; two attempts in a lane at once: %v; %+v", len(settled), sent, s.overlap, got)
	}
}

// Whatever an operator does meanwhile, the backlog drains in the end, and each
// event is delivered or dead unless it was skipped or dropped.
func TestNothingIsLostOrStuckUnderRandomOperations(t *testing.T) {
	for seed := range uint64(*seeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			bothKinds(t, func(r *rig, s *fake) {
				o := operator{rig: r, sink: s, name: "s", random: rand.New(rand.NewPCG(seed, 2)), discards: seed%3 == 2}
				s.set(flaky(seed, 0))
				o.restart()
				for range 80 {
					o.act()
				}
				s.set(flaky(seed, 0))
				r.check(r.Resume(o.name))
				o.audit()
			})
		})
	}
}

type operator struct {
	*rig
	sink     *fake
	name     string
	random   *rand.Rand
	discards bool
	sent     []string
}

func (o *operator) restart() {
	reshaped := route.Settings{Fields: []route.Field{{Name: "m", Expression: "n"}}}
	routes := [][]route.Settings{{plain}, {plain, reshaped}, {reshaped, plain}, {plain, {When: "key > 0"}}}
	d := o.to(o.name, o.sink, routes[o.random.IntN(len(routes))]...)
	if d.DeadAfter = 5 * time.Second; o.discards {
		d.MaxBacklog = o.random.IntN(2) * 20
	}
	o.start(d)
}

func (o *operator) act() {
	var err error
	switch o.random.IntN(16) {
	case 0, 1:
		o.sink.set(flaky(o.random.Uint64(), []int{0, 5, 50, 100}[o.random.IntN(4)]))
	case 2:
		o.restart()
	case 3:
		err = o.setPaused(o.name, o.random.IntN(3) == 0)
	case 4:
		err = o.Retry(o.letters()...)
	case 5:
		_, err = o.Replay(o.Context(), ReplayRequest{Sink: o.name, Since: time.Now().Add(-2 * time.Second)})
	case 6:
		old := o.name
		o.name += "s"
		o.restart()
		o.check(o.setPaused(o.name, o.random.IntN(2) == 0))
		_, err = o.Replay(o.Context(), ReplayRequest{Sink: o.name, From: old})
	case 7:
		if o.discards && o.random.IntN(2) == 0 {
			_, err = o.Skip(o.name)
		} else if o.discards {
			_, err = o.CancelReplays(o.name)
		}
	case 8, 9, 10, 11:
		o.pass(time.Duration(o.random.IntN(2000)) * time.Millisecond)
	default:
		from := len(o.sent)
		for range o.random.IntN(12) {
			o.sent = append(o.sent, fmt.Sprint("k", o.random.IntN(6), "-", len(o.sent)))
		}
		o.send(o.sent[from:]...)
	}
	o.check(err)
}

func (o *operator) audit() {
	busy := func() bool {
		all := o.Status()
		return len(all) != 1 || all[0].Backlog > 0 || slices.ContainsFunc(all[0].Replays, func(r ReplayStatus) bool { return !r.Finished })
	}
	for start := time.Now(); busy(); o.pass(time.Second) {
		if time.Since(start) > 10*time.Minute {
			o.Fatalf("stuck: %+v", o.Status())
		}
	}
	for lane := range o.journal.Ledger(o.name).Lanes() {
		o.Errorf("the lane %v is left on disk", lane)
	}
	settled := o.sink.got()
	for _, letter := range o.letters() {
		settled = append(settled, letter.Event.ID)
	}
	for _, id := range o.sent {
		if !o.discards && !slices.ContainsFunc(settled, func(got string) bool { return got == id || strings.HasPrefix(got, id+":") }) {
			o.Errorf("%s is lost", id)
		}
	}
}
