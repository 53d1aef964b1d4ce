package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"
)

var errNotInstalled = errors.New("not installed")

// A lab is the folder and the running parts of one run of a trial.
//
// A trial reads as a list of steps: a step that fails calls check, which
// unwinds to runTrial as t.Fatal ends a test.
type lab struct {
	options
	ctx      context.Context
	servers  []*server
	cleanups []func()
}

type trialError struct{ error }

func check(err error) {
	if err != nil {
		panic(trialError{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func runTrial(ctx context.Context, o options, t trial) (figures []figure, err error) {
	l := &lab{options: o, ctx: ctx}
	if l.dir, err = os.MkdirTemp(o.dir, "trial-"); err != nil {
		return nil, err
	}
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
		switch cause := recover().(type) {
		case nil:
		case trialError:
			err = cause.error
			for _, s := range l.servers {
				err = fmt.Errorf("%w\n%s", err, s.lastWords())
			}
		default:
			panic(cause)
		}
		os.RemoveAll(l.dir)
		syscall.Sync() // or the next trial would share the disk with this one's leavings
		debug.FreeOSMemory()
	}()
	return t.run(l), nil
}

func (l *lab) atEnd(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// scaled applies the size flag to a count.
func (l *lab) scaled(count int) int { return max(10, int(float64(count)*l.size)) }

// scaledTime applies the size flag to a duration.
func (l *lab) scaledTime(d time.Duration) time.Duration {
	return max(time.Second, time.Duration(float64(d)*l.size))
}

// path returns the place of a file in the trial's folder, whose parent then exists.
func (l *lab) path(name string) string {
	path := filepath.Join(l.dir, name)
	check(os.MkdirAll(filepath.Dir(path), 0o700))
	return path
}

func (l *lab) write(name, text string) string {
	check(os.WriteFile(l.path(name), []byte(text), 0o600))
	return l.path(name)
}

// await waits until count reaches want, and fails if it stands still for too long.
func (l *lab) await(what string, want int, count func() int) {
	const longestStall = 5 * time.Minute
	last, moved := -1, time.Now()
	for {
		got := count()
		switch {
		case got >= want:
			return
		case got != last:
			last, moved = got, time.Now()
		case time.Since(moved) > longestStall:
			check(fmt.Errorf("%s: stuck at %d of %d", what, got, want))
		}
		for _, s := range l.servers {
			check(s.failure())
		}
		check(l.ctx.Err())
		time.Sleep(2 * time.Millisecond)
	}
}

func (l *lab) until(what string, condition func() bool) {
	l.await(what, 1, func() int {
		if condition() {
			return 1
		}
		return 0
	})
}

// rate times work in which the server handles so many events.
func (s *server) rate(events int, work func()) figure {
	serverBefore, ownBefore := s.cpu(), ownCPU()
	took := timed(work)
	return figure{
		perSecond:   float64(events) / took.Seconds(),
		cpuPerEvent: (s.cpu() - serverBefore) / time.Duration(events),
		peakRSS:     s.peakRSS(),
		benchBusy:   float64(ownCPU()-ownBefore) / float64(took),
	}
}

func timed(work func()) time.Duration {
	began := time.Now()
	work()
	return time.Since(began)
}

// typical returns the median time of some quick work.
func typical(work func()) time.Duration {
	times := make([]time.Duration, 9)
	for i := range times {
		times[i] = timed(work)
	}
	slices.Sort(times)
	return times[len(times)/2]
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
