package main

import (
	"io"
	"time"
)

// progressEvery spaces out progress lines where they cannot overwrite each other.
const progressEvery = 2 * time.Second

// progress tells how a long command is getting on, on standard error.
type progress struct {
	app   *app
	shown time.Time
}

func (a *app) newProgress() *progress { return &progress{app: a, shown: time.Now()} }

func (p *progress) show(line string) {
	switch {
	case isTerminal(p.app.stderr):
		p.clear()
		p.app.notef("%s", oneLine(line))
	case time.Since(p.shown) >= progressEvery:
		p.shown = time.Now()
		p.app.notef("%s\n", oneLine(line))
	}
}

func (p *progress) clear() {
	if isTerminal(p.app.stderr) {
		_, _ = io.WriteString(p.app.stderr, "\r\x1b[K")
	}
}
