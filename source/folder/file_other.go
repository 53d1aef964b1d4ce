//go:build !linux && !darwin

package folder

import (
	"io/fs"
	"os"
)

func changeTime(fs.FileInfo) int64 { return 0 }

func hasWriter(*os.File) bool { return false }
