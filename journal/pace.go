package journal

import (
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	// stint is how long a flush or a compaction works, and then rests, while acks go out.
	stint = time.Millisecond
	// slackLull is how long after Slack's last request they go at full speed again.
	slackLull = 100 * time.Millisecond
)

// pacedDisk spreads out the writing of tables. In one go, a flush takes the
// core and the disk for longer than an ack should.
type pacedDisk struct {
	vfs.FS
	acks *queue
}

func (d pacedDisk) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	file, err := d.FS.Create(name, category)
	if err != nil || !strings.HasSuffix(name, ".sst") {
		return file, err
	}
	return &pacedFile{File: file, acks: d.acks}, nil
}

type pacedFile struct {
	vfs.File
	acks     *queue
	nextRest time.Time
}

// Write works for as long as it has rested, so it keeps half its speed however busy the core is.
func (f *pacedFile) Write(p []byte) (int, error) {
	if now := time.Now(); now.After(f.nextRest) && now.Sub(f.acks.lastAsked()) < slackLull {
		time.Sleep(stint)
		f.nextRest = time.Now().Add(time.Since(now))
	}
	return f.File.Write(p)
}
