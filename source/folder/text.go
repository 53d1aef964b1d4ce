package folder

import (
	"bufio"
	"context"
	"errors"
	"io"
	"os"

	"github.com/cespare/xxhash/v2"

	"github.com/slackgate/slackgate/source/folder/table"
)

const blockSize = 256 << 10

// errChanged means that a file's text is not what it was.
var errChanged = errors.New("the file changed while it was read")

// fingerprint identifies the start of a text.
type fingerprint struct {
	Length int64  `json:"length"`
	Sum    uint64 `json:"sum"`
}

// snapshot is an open file, up to the size that it had when it was opened.
type snapshot struct {
	*os.File
	name  string
	stamp stamp
}

func openSnapshot(path string) (*snapshot, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &snapshot{File: file, name: info.Name(), stamp: stampOf(info)}, nil
}

func (s *snapshot) text(encoding string) io.Reader {
	return table.Decode(bufio.NewReaderSize(io.NewSectionReader(s.File, 0, s.stamp.Size), 64<<10), encoding)
}

// checkedText reads a text in blocks, and hands out none that differs from the
// expected fingerprints. Checked against a bookmark's, it tells a file that grew
// from one that was replaced. Checked against those of the first pass, it keeps
// a file that is overwritten in mid-read from yielding a mix of old and new rows.
type checkedText struct {
	text   io.Reader
	expect []fingerprint
	// seen has the fingerprint after each block.
	seen []fingerprint
	// step is called before each block, and may end the reading with an error.
	step func(length int64) error

	digest *xxhash.Digest
	length int64
	block  []byte
	unread []byte
}

func newCheckedText(text io.Reader, expect []fingerprint, step func(int64) error) *checkedText {
	return &checkedText{text: text, expect: expect, step: step, digest: xxhash.New(), block: make([]byte, blockSize)}
}

func (c *checkedText) fingerprint() fingerprint { return fingerprint{c.length, c.digest.Sum64()} }

func (c *checkedText) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		if err := c.nextBlock(); err != nil {
			return 0, err
		}
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *checkedText) nextBlock() error {
	if err := c.step(c.length); err != nil {
		return err
	}
	block := c.block
	if len(c.expect) > 0 {
		block = block[:min(blockSize, c.expect[0].Length-c.length)]
	}
	n, err := io.ReadFull(c.text, block)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return err
	}
	_, _ = c.digest.Write(block[:n]) // it cannot fail
	c.length += int64(n)
	if len(c.expect) > 0 && (n < len(block) || c.length == c.expect[0].Length) {
		if c.fingerprint() != c.expect[0] {
			return errChanged
		}
		c.expect = c.expect[1:]
	}
	if n == 0 {
		return io.EOF
	}
	c.seen, c.unread = append(c.seen, c.fingerprint()), block[:n]
	return nil
}

// untilDone is the step of a pass that has only to stop when ctx ends.
func untilDone(ctx context.Context) func(int64) error {
	return func(int64) error { return ctx.Err() }
}
