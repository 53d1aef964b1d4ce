//go:build real

package harness

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// Disk is a small file system of a test's own, so that it can be filled
// without harm to anything else. Mounting it needs root or sudo.
type Disk struct {
	Dir string

	t testing.TB
}

// NewDisk mounts a tmpfs of the given size in bytes.
func NewDisk(t testing.TB, size int64) *Disk {
	t.Helper()
	d := &Disk{Dir: t.TempDir(), t: t}
	asRoot := func(args ...string) {
		if os.Geteuid() != 0 {
			args = append([]string{"sudo", "--non-interactive"}, args...)
		}
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", args, err, output)
		}
	}
	asRoot("mount", "-t", "tmpfs", "-o", fmt.Sprintf("size=%d,uid=%d,mode=700", size, os.Geteuid()), "tmpfs", d.Dir)
	t.Cleanup(func() { asRoot("umount", d.Dir) })
	return d
}

// Fill writes ballast until no more than so many bytes are free.
func (d *Disk) Fill(leave int64) {
	d.t.Helper()
	ballast, err := os.OpenFile(filepath.Join(d.Dir, "ballast"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	Check(d.t, err)
	defer ballast.Close()
	block := make([]byte, 1<<20)
	for d.free() > leave {
		if _, err := ballast.Write(block); !errors.Is(err, syscall.ENOSPC) {
			Check(d.t, err)
		}
	}
}

// Clear removes the ballast.
func (d *Disk) Clear() { Check(d.t, os.Remove(filepath.Join(d.Dir, "ballast"))) }

func (d *Disk) free() int64 {
	var stat syscall.Statfs_t
	Check(d.t, syscall.Statfs(d.Dir, &stat))
	return int64(stat.Bavail) * int64(stat.Bsize) //nolint:unconvert // it is a uint32 on macOS
}
