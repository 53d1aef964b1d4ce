// Package journal keeps events on disk from before their ack until every sink
// has them. It is the only code that knows Pebble.
package journal
