// Package handler is slackgate's public HTTP side. It verifies Slack's
// requests, answers the challenge, and acks an event once it is on disk.
package handler

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/labstack/echo/v4"
	"go.uber.org/zap"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
)

// AckDeadline is how long after its arrival a request is answered at the
// latest. It leaves half a second of Slack's three for the network.
const AckDeadline = 2500 * time.Millisecond

// The probes and their answers.
const (
	HealthPath   = "/healthz"
	ReadyPath    = "/readyz"
	ReadyText    = "ok\n"
	NotReadyText = "not ready\n"
)

// Journal stores events.
type Journal interface {
	// Append returns once e is on disk, or with an error by the deadline.
	// It keeps neither e nor its bytes.
	Append(e *event.Event, deadline time.Time) (journal.Receipt, error)
}

// Answerer stores a command or interaction and gets an app's reply to it.
type Answerer interface {
	// Answer returns by ctx's deadline. An error that comes with a receipt
	// means that e was stored and no reply came.
	Answer(ctx context.Context, sinkName string, e *event.Event) (sink.Reply, journal.Receipt, error)
}

// Options are a Handler's parts.
type Options struct {
	// Sources are the Slack apps by name. No two may share a path.
	Sources map[string]Settings
	Journal Journal
	// Answerer is needed only if a source has AnswerFrom.
	Answerer Answerer
	// Log, Observer and Ready may be nil.
	Log      *zap.Logger
	Observer Observer
	// Ready says why events cannot be stored now.
	Ready func() error
}

// Handler serves the Slack paths and the two probes, and nothing else.
type Handler struct {
	all, slackOnly *echo.Echo
}

// New makes a Handler from settings that have passed Validate.
func New(opts Options) *Handler {
	if opts.Log == nil {
		opts.Log = zap.NewNop()
	}
	if opts.Observer == nil {
		opts.Observer = unobserved{}
	}
	h := &Handler{all: newRouter(), slackOnly: newRouter()}
	bodies := newBodyPool()
	for name, settings := range opts.Sources {
		serve := newEndpoint(name, settings, opts, bodies).serve
		for _, path := range settings.Paths() {
			for _, router := range []*echo.Echo{h.all, h.slackOnly} {
				router.POST(path, serve)
				router.POST(strings.TrimSuffix(path, "/")+"/", serve)
			}
		}
	}
	probe := []string{http.MethodGet, http.MethodHead}
	h.all.Match(probe, HealthPath, func(c echo.Context) error {
		return c.String(http.StatusOK, ReadyText)
	})
	h.all.Match(probe, ReadyPath, func(c echo.Context) error {
		if opts.Ready != nil && opts.Ready() != nil {
			// The cause is for the log and the admin port, not for the public.
			return c.String(http.StatusServiceUnavailable, NotReadyText)
		}
		return c.String(http.StatusOK, ReadyText)
	})
	return h
}

func newRouter() *echo.Echo {
	router := echo.New()
	router.HTTPErrorHandler = func(err error, c echo.Context) {
		// Any other error is a failed write, which leaves nobody to tell.
		if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
			_ = c.String(routing.Code, http.StatusText(routing.Code)+"\n")
		}
	}
	return router
}

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) { h.all.ServeHTTP(w, r) }

// SlackOnly serves the Slack paths without the probes, for a tunnel.
func (h *Handler) SlackOnly() http.Handler { return h.slackOnly }
