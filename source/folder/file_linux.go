package folder

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func changeTime(info fs.FileInfo) int64 {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return stat.Ctim.Nano()
	}
	return 0
}

// hasWriter reports whether a program on this machine is known to have the file
// open for writing, in which case the kernel refuses a read lease. Only the
// file's owner may ask, and network file systems refuse for reasons of their own.
func hasWriter(file *os.File) bool {
	var volume unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &volume) != nil {
		return false
	}
	switch uint32(volume.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false
	}
	_, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	if err == nil {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK) // closing the file ends it too
	}
	return errors.Is(err, unix.EAGAIN)
}
