package harness

import (
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// Delivery is a request that a Webhook got.
type Delivery struct {
	Path   string
	Header http.Header
	Body   string
	Time   time.Time
}

// ID returns the webhook-id header.
func (d Delivery) ID() string { return d.Header.Get("Webhook-Id") }

// Answer is what a Webhook does with a request. The zero value is an empty 200.
type Answer struct {
	Status int
	Header http.Header
	Body   string
	// Delay holds the answer back, unless the client or the test gives up first.
	Delay time.Duration
	// Reset drops the connection instead of answering.
	Reset bool
}

// Webhook is an HTTP server that records requests and answers as a script says.
type Webhook struct {
	// URL has no path; any path may be added.
	URL string

	t        testing.TB
	closing  chan struct{}
	mu       sync.Mutex
	script   func(Delivery) Answer
	attempts []Delivery
	accepted []Delivery
}

// NewWebhook starts a webhook that answers 200 until it is given a script.
func NewWebhook(t testing.TB) *Webhook {
	w := &Webhook{t: t, closing: make(chan struct{})}
	w.AnswerWith(http.StatusOK)
	server := httptest.NewServer(w)
	t.Cleanup(func() {
		close(w.closing)
		server.Close()
	})
	w.URL = server.URL
	return w
}

// Script sets how requests are answered from now on. Calls of the script may overlap.
func (w *Webhook) Script(script func(Delivery) Answer) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.script = script
}

// AnswerWith makes every request get the same status from now on.
func (w *Webhook) AnswerWith(status int) {
	w.Script(func(Delivery) Answer { return Answer{Status: status} })
}

// Attempts returns every request so far, in order of arrival.
func (w *Webhook) Attempts() []Delivery {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.attempts)
}

// Accepted returns the requests that the script gave a 2xx, in order.
func (w *Webhook) Accepted() []Delivery {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.accepted)
}

// Bodies returns the bodies of Accepted.
func (w *Webhook) Bodies() []string {
	return Map(w.Accepted(), func(d Delivery) string { return d.Body })
}

// Await waits until at least n requests were accepted, and returns them all.
func (w *Webhook) Await(n int) []Delivery {
	w.t.Helper()
	return awaitCount(w.t, n, "accepted requests at the webhook", w.Accepted)
}

// AwaitAttempts waits until at least n requests have come, and returns them all.
func (w *Webhook) AwaitAttempts(n int) []Delivery {
	w.t.Helper()
	return awaitCount(w.t, n, "requests at the webhook", w.Attempts)
}

func (w *Webhook) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender was killed part-way
	}
	delivery := Delivery{Path: request.URL.Path, Header: request.Header, Body: string(body), Time: time.Now()}
	w.mu.Lock()
	w.attempts = append(w.attempts, delivery)
	script := w.script
	w.mu.Unlock()

	answer := script(delivery)
	if answer.Delay > 0 {
		select {
		case <-time.After(answer.Delay):
		case <-request.Context().Done():
			answer.Reset = true
		case <-w.closing:
			answer.Reset = true
		}
	}
	if answer.Reset {
		panic(http.ErrAbortHandler)
	}
	status := max(answer.Status, http.StatusOK)
	if status < http.StatusMultipleChoices {
		w.mu.Lock()
		w.accepted = append(w.accepted, delivery)
		w.mu.Unlock()
	}
	maps.Copy(response.Header(), answer.Header)
	response.WriteHeader(status)
	_, _ = io.WriteString(response, answer.Body)
}
