// Package route filters and reshapes events. Routes are pure functions of an
// event, and run at delivery.
package route

import "github.com/slackgate/slackgate/event"

// Output is one thing that routing makes of an event for one sink: an event to
// deliver, or the failure of a route.
type Output struct {
	// Event is the input itself if no route reshaped it, and nil on failure.
	Event *event.Event
	// Route is the route that leads to the sink, or the one that failed.
	// It is empty for a source that is wired straight to the sink.
	Route string
	// Err may quote the event, so it belongs in a dead letter and not in a log.
	Err error
}
