package kafka

import (
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// fetchMemory is what one fetch should take once it is unpacked. The client
	// holds one for each broker while another is being stored.
	fetchMemory = 2 << 20
	// recordMemory is about what the client allocates for a record, beside its bytes.
	recordMemory = 200

	// A broker sends at least one whole batch, however little is asked for.
	minFetchBytes = 16 << 10
	maxFetchBytes = 1 << 20
)

// fetchSizer finds how many bytes to ask a broker for. The limit counts
// compressed bytes, which can unpack to a hundred times as much.
type fetchSizer struct {
	mu               sync.Mutex
	packed, unpacked int64
}

// OnFetchBatchRead implements kgo.HookFetchBatchRead.
func (s *fetchSizer) OnFetchBatchRead(_ kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.packed += int64(batch.CompressedBytes)
	s.unpacked += int64(batch.UncompressedBytes + batch.NumRecords*recordMemory)
}

// next returns the size that suits the batches since its last call, if there were any.
func (s *fetchSizer) next() (int32, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unpacked == 0 {
		return 0, false
	}
	size := fetchMemory * s.packed / s.unpacked
	s.packed, s.unpacked = 0, 0
	return int32(min(max(size, minFetchBytes), maxFetchBytes)), true
}
