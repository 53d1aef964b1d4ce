package forward

import (
	"cmp"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/route"
)

// DefaultDeadAfter is how long one message may keep failing while its sink is up.
const DefaultDeadAfter = 15 * time.Minute

// Destination is a sink together with the routes that lead to it.
type Destination struct {
	Name, Type string
	Sink       sink.Sink
	Plan       *route.Plan
	// Mask hides short-lived credentials from the routes and the sink.
	Mask bool
	// MaxBacklog is how many events may wait before the oldest are dropped.
	// With 0, none ever is.
	MaxBacklog int
	DeadAfter  time.Duration
}

// Prepared is a message that is ready to send, or the reason why there is none.
type Prepared struct {
	// Message has no Event if a route failed, and nothing else if rendering did.
	Message sink.Message
	Route   string
	// Cause is the kind of Err and is fit for a log. Err may quote the event.
	Cause string
	Err   error

	place
}

// place is where a result stands among all that were made of its event.
type place struct {
	index int
	// others are the ids of what other routes made, which is owed separately.
	others []string
}

// Prepare appends what the sink gets of an event to into. It sends nothing.
func (d *Destination) Prepare(e *event.Event, into []Prepared) []Prepared {
	return d.preparer().prepare(e, into, true)
}

// foresee is Prepare for an event that is only being looked at.
func (d *Destination) foresee(e *event.Event) []Prepared {
	return d.preparer().prepare(e, nil, false)
}

// preparer is Prepare for one goroutine, with memory to reuse.
type preparer struct {
	*Destination
	ignoresBots bool
	outputs     []route.Output
}

func (d *Destination) preparer() *preparer {
	return &preparer{Destination: d, ignoresBots: d.Sink.Traits().IgnoresBots}
}

func (p *preparer) prepare(e *event.Event, into []Prepared, counted bool) []Prepared {
	// The guard looks at the original, which a route might disguise.
	if p.ignoresBots && event.MetaOf(e).Bot {
		return into
	}
	if p.Mask {
		e = event.Masked(e)
	}
	if counted {
		p.outputs = p.Plan.Run(e, p.outputs[:0])
	} else {
		p.outputs = p.Plan.Foresee(e, p.outputs[:0])
	}
	var others []string
	for i, output := range p.outputs {
		if len(p.outputs) > 1 && (i == 0 || output.Route != p.outputs[i-1].Route) {
			others = madeByOthers(p.outputs, output.Route)
		}
		result := p.render(output)
		result.place = place{i, others}
		into = append(into, result)
	}
	return into
}

func madeByOthers(outputs []route.Output, name string) (ids []string) {
	for _, output := range outputs {
		if output.Err == nil && output.Route != name {
			ids = append(ids, output.Event.ID)
		}
	}
	return ids
}

func (p *preparer) render(output route.Output) Prepared {
	if output.Err != nil {
		return Prepared{Route: output.Route, Cause: "route " + output.Route + " failed", Err: output.Err}
	}
	message, err := p.Sink.Render(output.Event)
	if err != nil {
		return Prepared{Message: sink.Message{Event: output.Event}, Route: output.Route, Cause: "the message cannot be rendered", Err: err}
	}
	// An event without a key has no order to keep, so it waits for no other.
	message.Event, message.Lane = output.Event, cmp.Or(message.Lane, output.Event.Key, output.Event.ID)
	return Prepared{Message: message, Route: output.Route}
}
