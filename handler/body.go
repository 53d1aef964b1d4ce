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

// pieceSize is how much of a body is read at a time. Nearly all fit in one
// piece, which only the number of connections bounds.
const pieceSize = 16 << 10

var (
	errTooLarge   = errors.New("the body is larger than " + setting.Size(event.MaxSize).String())
	errIncomplete = errors.New("the body did not arrive whole and in time")
	errBusy       = errors.New("too many large bodies are arriving at once")
)

// body is a request's body, or a piece of one, in borrowed memory.
type body struct {
	bytes []byte
	// event is room for what is parsed from bytes, and lives as long.
	event event.Event
	// upload is set if the body took several pieces.
	upload *upload
}

// The extra byte tells a body of exactly one piece from a larger one.
var freePieces = sync.Pool{New: func() any { return &body{bytes: make([]byte, 0, pieceSize+1)} }}

func newPiece() *body {
	piece, _ := freePieces.Get().(*body)
	return piece
}

// fill reads until the body ends, which makes it whole, or exceeds size.
func (b *body) fill(from io.Reader, size int) (whole bool, err error) {
	for len(b.bytes) <= size && err == nil {
		var n int
		n, err = from.Read(b.bytes[len(b.bytes) : size+1])
		b.bytes = b.bytes[:len(b.bytes)+n]
	}
	switch {
	case err == nil:
		return false, nil
	case errors.Is(err, io.EOF):
		return len(b.bytes) <= size, nil
	}
	return false, errIncomplete
}

func (b *body) release() {
	free := &freePieces
	if b.upload != nil {
		free = &b.upload.class.free
		b.upload.end()
	}
	*b = body{bytes: b.bytes[:0]}
	free.Put(b)
}

// bodyPool bounds the memory that bodies need before their signatures can be
// checked. Each size has its own allowance, so a flood of one size does not
// touch the others.
type bodyPool struct{ classes []*sizeClass }

func newBodyPool() *bodyPool {
	return &bodyPool{classes: []*sizeClass{
		newSizeClass(128<<10, 64),
		newSizeClass(1<<20, 16),
		newSizeClass(event.MaxSize, 4),
	}}
}

// classOf takes a body of unknown length for one of the largest.
func (p *bodyPool) classOf(length int64) *sizeClass {
	for _, class := range p.classes {
		if length >= 0 && length <= int64(class.size) {
			return class
		}
	}
	return p.classes[len(p.classes)-1]
}

// read reads a body of up to limit bytes, which the caller must release.
func (p *bodyPool) read(w http.ResponseWriter, r *http.Request, limit int, deadline time.Time) (*body, error) {
	if r.ContentLength > int64(limit) {
		return nil, errTooLarge
	}
	first := newPiece()
	whole, err := first.fill(r.Body, min(pieceSize, limit))
	if whole {
		return first, nil
	}
	if err == nil && len(first.bytes) > limit {
		err = errTooLarge
	}
	if err != nil {
		first.release()
		return nil, err
	}

	// Where this is not supported, the server's ReadTimeout still applies.
	_ = http.NewResponseController(w).SetReadDeadline(deadline)
	u := p.classOf(r.ContentLength).begin()
	joined, err := u.gather(first, r.Body, limit)
	if err != nil {
		u.end()
	}
	return joined, err
}
