package file

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"go.uber.org/zap"
)

// stampLayout makes the names of rotated files sort by age.
const stampLayout = "20060102T150405.000Z"

// rotatingFile appends whole lines, durably, to whichever file is at its path.
type rotatingFile struct {
	path    string
	maxSize int64
	keep    int
	log     *zap.Logger

	file *os.File // nil until the first batch, and after an error
	info fs.FileInfo
	size int64
}

// follow makes sure that the open file is the one at the path, and learns its
// size: logrotate may have renamed or truncated it since the last batch.
func (r *rotatingFile) follow() error {
	if r.file != nil {
		if info, err := os.Stat(r.path); err == nil && os.SameFile(info, r.info) {
			r.size = info.Size()
			return nil
		}
		_ = r.close() // All that it holds is synced.
	}
	if err := r.open(); err != nil {
		_ = r.close()
		return err
	}
	return nil
}

func (r *rotatingFile) open() (err error) {
	dir := filepath.Dir(r.path)
	if err := errors.Join(makeDir(dir), checkKind(r.path)); err != nil {
		return err
	}
	if r.file, err = os.OpenFile(r.path, os.O_RDWR|os.O_APPEND|os.O_CREATE, 0o600); err != nil {
		return err
	}
	if r.info, err = r.file.Stat(); err != nil || r.isDevice() {
		return err
	}
	if r.size, err = repairTail(r.file, r.info.Size()); err != nil {
		return err
	}
	if cut := r.info.Size() - r.size; cut > 0 {
		r.log.Warn("removed a half-written last line; its event will be written again", zap.String("file", r.path), zap.Int64("bytes", cut))
	}
	return syncDir(dir)
}

// isDevice is true of /dev/null and terminals, which can be neither synced nor rotated.
func (r *rotatingFile) isDevice() bool { return !r.info.Mode().IsRegular() }

func (r *rotatingFile) fits(n int) bool { return r.isDevice() || r.size+int64(n) <= r.maxSize }

// append writes and syncs all of data, or leaves the file as it was.
func (r *rotatingFile) append(data []byte) error {
	n, err := r.file.Write(data)
	if r.isDevice() {
		return err
	}
	if err == nil {
		err = r.file.Sync()
	}
	if err != nil {
		// If this fails too, the next open repairs the last line.
		if info, statErr := r.file.Stat(); statErr == nil {
			_ = r.file.Truncate(max(info.Size()-int64(n), 0))
		}
		_ = r.close()
		return err
	}
	r.size += int64(n)
	return nil
}

// rotate renames events.jsonl to events-STAMP.jsonl, and begins a new file.
func (r *rotatingFile) rotate() error {
	path, err := filepath.EvalSymlinks(r.path)
	if err != nil {
		return err
	}
	stamps, err := rotatedStamps(path)
	if err != nil {
		return err
	}
	stamp := time.Now().UTC().Truncate(time.Millisecond)
	if n := len(stamps); n > 0 && !stamp.After(stamps[n-1]) {
		stamp = stamps[n-1].Add(time.Millisecond)
	}
	_ = r.close() // All that it holds is synced.
	if err := os.Rename(path, rotatedPath(path, stamp)); err != nil {
		return err
	}
	if err := syncDir(filepath.Dir(path)); err != nil {
		return err
	}
	r.prune(path, append(stamps, stamp))
	return r.follow()
}

func (r *rotatingFile) prune(path string, stamps []time.Time) {
	if r.keep == 0 {
		return
	}
	for _, stamp := range stamps[:max(len(stamps)-r.keep, 0)] {
		if err := os.Remove(rotatedPath(path, stamp)); err != nil {
			r.log.Warn("cannot delete an old file", zap.Error(err))
		}
	}
}

func (r *rotatingFile) close() error {
	if r.file == nil {
		return nil
	}
	err := r.file.Close()
	r.file, r.size = nil, 0
	return err
}

func rotatedPath(path string, stamp time.Time) string {
	ext := filepath.Ext(path)
	return strings.TrimSuffix(path, ext) + "-" + stamp.Format(stampLayout) + ext
}

// rotatedStamps lists the files that rotate made of path, oldest first.
func rotatedStamps(path string) ([]time.Time, error) {
	entries, err := os.ReadDir(filepath.Dir(path))
	var stamps []time.Time
	for _, entry := range entries {
		name := strings.TrimSuffix(entry.Name(), filepath.Ext(path))
		stamp, err := time.Parse(stampLayout, name[strings.LastIndexByte(name, '-')+1:])
		if err == nil && entry.Name() == filepath.Base(rotatedPath(path, stamp)) {
			stamps = append(stamps, stamp)
		}
	}
	return stamps, err
}

// checkKind refuses a folder, and a pipe, which loses what nobody reads.
func checkKind(path string) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() && info.Mode()&fs.ModeCharDevice == 0 {
		return fmt.Errorf("%s is a folder or a pipe, not a file", path)
	}
	return nil
}

// makeDir is os.MkdirAll, with each new folder made durable.
func makeDir(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

func syncDir(dir string) error {
	if runtime.GOOS == "windows" {
		return nil // It has no such call.
	}
	d, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(d.Sync(), d.Close())
}
