package file

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// repairTail makes the file end with a line break, and returns its new size.
// A line that a crash cut short is removed: it was never reported as delivered,
// so it comes again. Any other last line is somebody's text, and stays.
func repairTail(f *os.File, size int64) (int64, error) {
	start, err := lastLineStart(f, size)
	if err != nil || start == size {
		return size, err
	}
	if isTorn(io.NewSectionReader(f, start, size-start)) {
		// By name, as Windows cannot truncate a file that is open for appending.
		return start, os.Truncate(f.Name(), start)
	}
	_, err = f.WriteString("\n")
	return size + 1, err
}

func lastLineStart(f io.ReaderAt, size int64) (int64, error) {
	block := make([]byte, min(size, 64<<10))
	for end := size; end > 0; {
		start := max(end-int64(len(block)), 0)
		n, err := f.ReadAt(block[:end-start], start)
		if err != nil {
			return 0, err
		}
		if i := bytes.LastIndexByte(block[:n], '\n'); i >= 0 {
			return start + int64(i) + 1, nil
		}
		end = start
	}
	return 0, nil
}

// isTorn recognises the start of a JSON value, perhaps followed by the zeros
// that a power loss leaves where data had not reached the disk.
func isTorn(line *io.SectionReader) bool {
	var last [1]byte
	if _, err := line.ReadAt(last[:], line.Size()-1); err == nil && last[0] == 0 {
		return true
	}
	var value json.RawMessage
	return errors.Is(json.NewDecoder(line).Decode(&value), io.ErrUnexpectedEOF)
}
