package handler

import (
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/slackgate/slackgate/event"
	"github.com/slackgate/slackgate/internal/setting"
)

// contendedReadTime is how long a body that had to queue for its buffer may
// take to arrive, so that clients who stall cannot hold up that queue for long.
const contendedReadTime = 500 * time.Millisecond

var (
	errTooLarge   = errors.New("the body is larger than " + setting.Size(event.MaxSize).String())
	errIncomplete = errors.New("the body did not arrive whole and in time")
	errBusy       = errors.New("too many large bodies are arriving at once")
)

// bodyPool lends the memory that a body needs before its signature can be
// checked. Each size has its own allowance, so a flood of large bodies queues
// behind itself, and never before an event of ordinary size.
type bodyPool struct{ classes []*sizeClass }

type sizeClass struct {
	size int
	// lent has an element for each buffer in use. It is nil for the smallest
	// class, which only the number of connections bounds.
	lent chan struct{}
	free sync.Pool
}

// body is a request's body in a borrowed buffer.
type body struct {
	bytes []byte
	// event is room for what is parsed from bytes, and lives as long.
	event event.Event
	class *sizeClass
}

func newBodyPool() *bodyPool {
	return &bodyPool{classes: []*sizeClass{
		{size: 16 << 10},
		{size: 128 << 10, lent: make(chan struct{}, 64)},
		{size: 1 << 20, lent: make(chan struct{}, 12)},
		{size: event.MaxSize, lent: make(chan struct{}, 4)},
	}}
}

// read reads a body of up to limit bytes, which the caller must release. One of
// unknown length moves up through the sizes as it grows.
func (p *bodyPool) read(w http.ResponseWriter, r *http.Request, limit int, deadline time.Time) (*body, error) {
	if r.ContentLength > int64(limit) {
		return nil, errTooLarge
	}
	var b *body
	for _, class := range p.classes {
		if r.ContentLength > int64(class.size) {
			continue
		}
		larger, err := class.borrow(w, deadline)
		if err != nil {
			b.release()
			return nil, err
		}
		if b != nil {
			larger.bytes = append(larger.bytes, b.bytes...)
			b.release()
		}
		b = larger
		whole, err := b.fill(r.Body, min(class.size, limit))
		if whole {
			return b, nil
		}
		if err != nil {
			b.release()
			return nil, errIncomplete
		}
		if len(b.bytes) > limit {
			break
		}
	}
	b.release()
	return nil, errTooLarge
}

// fill reads until the body ends, which makes it whole, or exceeds size.
func (b *body) fill(from io.Reader, size int) (whole bool, err error) {
	for len(b.bytes) <= size && err == nil {
		var n int
		n, err = from.Read(b.bytes[len(b.bytes) : size+1])
		b.bytes = b.bytes[:len(b.bytes)+n]
	}
	if errors.Is(err, io.EOF) {
		return len(b.bytes) <= size, nil
	}
	return false, err
}

func (c *sizeClass) borrow(w http.ResponseWriter, deadline time.Time) (*body, error) {
	if c.lent != nil {
		readBy, err := c.awaitTurn(deadline)
		if err != nil {
			return nil, err
		}
		// Where this is not supported, the server's ReadTimeout still applies.
		_ = http.NewResponseController(w).SetReadDeadline(readBy)
	}
	if b, ok := c.free.Get().(*body); ok {
		return b, nil
	}
	// The extra byte tells a body of exactly this size from a larger one.
	return &body{bytes: make([]byte, 0, c.size+1), class: c}, nil
}

func (c *sizeClass) awaitTurn(deadline time.Time) (readBy time.Time, err error) {
	select {
	case c.lent <- struct{}{}:
		return deadline, nil
	default:
	}
	select {
	case c.lent <- struct{}{}:
		if soon := time.Now().Add(contendedReadTime); soon.Before(deadline) {
			return soon, nil
		}
		return deadline, nil
	case <-time.After(time.Until(deadline)):
		return time.Time{}, errBusy
	}
}

func (b *body) release() {
	if b == nil {
		return
	}
	class := b.class
	b.bytes, b.event = b.bytes[:0], event.Event{}
	class.free.Put(b)
	if class.lent != nil {
		<-class.lent
	}
}
