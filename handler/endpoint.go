package handler

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"
	"go.uber.org/zap"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/forward/sink"
	"github.com/slackgate/slackgate/journal"
	"github.com/slackgate/slackgate/verify"
)

// maxSSLCheck bounds the only body that is read without a signature.
const maxSSLCheck = 4 << 10

// errAskedBefore is for a proxy's retry: the app must not run the request
// twice, and its first reply, if there was one, is gone.
var errAskedBefore = errors.New("this command or interaction came before, and is not run again")

// endpoint takes the requests of one Slack app.
type endpoint struct {
	source     string
	secrets    verify.Secrets
	answerFrom string

	journal  Journal
	answerer Answerer
	observer Observer
	bodies   *bodyPool
	log      *zap.Logger
	refusals *refusalLog
}

// outcome is a result, with the reply to a request that went well or the cause
// of one that did not.
type outcome struct {
	result Result
	reply  sink.Reply
	cause  error
}

func newEndpoint(source string, s Settings, opts Options, bodies *bodyPool) *endpoint {
	log := opts.Log.With(zap.String("source", source))
	return &endpoint{
		source:     source,
		secrets:    s.SigningSecrets,
		answerFrom: s.AnswerFrom,
		journal:    opts.Journal,
		answerer:   opts.Answerer,
		observer:   opts.Observer,
		bodies:     bodies,
		log:        log,
		refusals:   &refusalLog{log: log},
	}
}

func (ep *endpoint) serve(c echo.Context) error {
	arrived := time.Now()
	out := ep.take(c.Response().Writer, c.Request(), arrived)
	ep.observer.Observe(ep.source, out.result, time.Since(arrived))
	if out.cause != nil {
		ep.refusals.note(out.result, out.cause, arrived)
		return refuse(c, out.result)
	}
	if len(out.reply.Body) == 0 {
		return c.NoContent(http.StatusOK)
	}
	c.Response().Header().Set(echo.HeaderXContentTypeOptions, "nosniff")
	return c.Blob(http.StatusOK, cmp.Or(out.reply.ContentType, echo.MIMETextPlainCharsetUTF8), out.reply.Body)
}

func refuse(c echo.Context, result Result) error {
	header := c.Response().Header()
	header.Set(RefusalHeader, result.String())
	if result == Malformed || result == TooLarge || result == Unanswered {
		header.Set("X-Slack-No-Retry", "1")
	}
	if result == TooLarge || result == Incomplete || result == Busy || result == Unsigned {
		// Otherwise net/http would wait for the rest of the body before it answers.
		header.Set(echo.HeaderConnection, "close")
	}
	return c.String(result.Status(), result.String()+"\n")
}

func (ep *endpoint) take(w http.ResponseWriter, r *http.Request, arrived time.Time) outcome {
	contentType := r.Header.Get(echo.HeaderContentType)
	signed := r.Header.Get(verify.SignatureHeader) != ""
	limit := event.MaxSize
	if !signed {
		limit = maxSSLCheck
	}
	body, err := ep.bodies.read(w, r, limit, arrived.Add(AckDeadline))
	if errors.Is(err, errTooLarge) && !signed && r.ContentLength <= event.MaxSize {
		err = verify.ErrUnsigned
	}
	if err != nil {
		return refusal(err)
	}
	defer body.release()

	if len(body.bytes) <= maxSSLCheck && event.IsForm(contentType) && event.IsSSLCheck(body.bytes) {
		return outcome{result: Control}
	}
	if err := ep.secrets.Check(r.Header, body.bytes); err != nil {
		w.Header().Set(ReceivedHeader, Checksum(body.bytes))
		return refusal(err)
	}
	request, err := event.Incoming{
		Source:      ep.source,
		ContentType: contentType,
		Body:        body.bytes,
		Timestamp:   r.Header.Get(verify.TimestampHeader),
		Arrived:     arrived,
	}.Parse()
	switch {
	case err != nil:
		return outcome{result: Malformed, cause: err}
	case request.Challenge != "":
		ep.log.Info("answered a check of the Request URL")
		return outcome{result: Control, reply: sink.Reply{Body: []byte(request.Challenge)}}
	case request.Kind.Interactive() && ep.answerFrom != "":
		return ep.answer(r.Context(), request.Event)
	}
	body.event = request.Event
	receipt, err := ep.journal.Append(&body.event, arrived.Add(AckDeadline))
	if err != nil {
		return outcome{result: Unavailable, cause: err}
	}
	return outcome{result: ep.stored(&body.event, receipt)}
}

// refusal classifies an error of reading or verifying a body.
func refusal(err error) outcome {
	result := Incomplete
	switch _, stale := errors.AsType[*verify.StaleError](err); {
	case stale:
		result = Stale
	case errors.Is(err, verify.ErrMismatch):
		result = BadSignature
	case errors.Is(err, verify.ErrUnsigned):
		result = Unsigned
	case errors.Is(err, errTooLarge):
		result = TooLarge
	case errors.Is(err, errBusy):
		result = Busy
	}
	return outcome{result: result, cause: err}
}

// answer passes on the app's reply. Without one the status is not 200, because
// an empty 200 would tell the person that all went well, and close their modal.
func (ep *endpoint) answer(ctx context.Context, e event.Event) outcome {
	// A client that hangs up must not cut short an app that is already at work.
	ctx, cancel := context.WithDeadline(context.WithoutCancel(ctx), e.Time.Add(AckDeadline))
	defer cancel()
	reply, receipt, err := ep.answerer.Answer(ctx, ep.answerFrom, &e)
	switch {
	case receipt.Repeat:
		return outcome{result: Unanswered, cause: errAskedBefore}
	case err == nil:
		return outcome{result: ep.stored(&e, receipt), reply: reply}
	case receipt.Seq == 0:
		return outcome{result: Unavailable, cause: err}
	}
	return outcome{result: Unanswered, cause: err}
}

// stored tells the log and the observer of an event that is on disk.
func (ep *endpoint) stored(e *event.Event, receipt journal.Receipt) Result {
	result := Stored
	if receipt.Repeat {
		result = Repeat
	} else if e.Type == "app_rate_limited" || e.Type == "app_uninstalled" || e.Type == "tokens_revoked" {
		notice := *e
		notice.JSON = bytes.Clone(e.JSON)
		ep.observer.Notice(&notice)
	}
	if line := ep.log.Check(zap.DebugLevel, result.String()); line != nil {
		line.Write(zap.String("type", e.Type), zap.String("channel", event.MetaOf(e).Channel), zap.String("id", e.ID))
	}
	return result
}
