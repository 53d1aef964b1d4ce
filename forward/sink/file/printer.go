package file

import (
	"context"
	"os"

	"github.com/slackgate/slackgate/forward/sink"
)

// printer is the sink for the path "-".
type printer struct {
	lines
	out *os.File
}

func (*printer) Traits() sink.Traits { return traits("standard output") }

func (p *printer) Send(_ context.Context, batch []sink.Message, outcomes []sink.Outcome) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = (*buffer)[:0]
	for i := range batch {
		*buffer = appendLine(*buffer, &batch[i])
	}
	if err := p.write(*buffer); err != nil {
		sink.SetAll(outcomes, unwritable(err))
		return
	}
	sink.SetAll(outcomes, sink.Outcome{Status: sink.Delivered})
}

// write syncs as well when the output is redirected to a file.
func (p *printer) write(data []byte) error {
	if _, err := p.out.Write(data); err != nil {
		return err
	}
	if info, err := p.out.Stat(); err != nil || !info.Mode().IsRegular() {
		return err
	}
	return p.out.Sync()
}

func (*printer) Check(context.Context) error { return nil }

func (*printer) Close() error { return nil }
