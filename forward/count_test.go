package forward

import (
	"testing"
	"time"

	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/route"
)

func TestARetryCountsForNoRouteAgain(t *testing.T) {
	bothKinds(t, func(r *rig, s *fake) {
		pass, problems := route.Compile("r", route.Settings{From: []string{"slack"}, To: []string{"s"}})
		r.check(problems.Err())
		graph := route.NewGraph(route.Wiring{Routes: []*route.Route{pass}})
		r.start(&Destination{Name: "s", Sink: s.set(onlyFor("a", sink.Failed)), Plan: graph.For("s")})
		r.send("a-1", "b-1")
		r.pass(time.Minute)
		s.set(nil)
		r.pass(time.Minute)
		r.expect(s, "b-1", "a-1")
		if got := graph.Stats()[0].Matched; got != 2 {
			r.Errorf("the route matched %d events, want 2", got)
		}
	})
}
