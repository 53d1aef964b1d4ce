package journal

import (
	"hash/maphash"
	"math/bits"
)

const (
	// With 16 bits for each, the filter errs on about one id in 200.
	idsPerWord = 4
	// The largest filter has room for 8 million ids. With more, it errs more often.
	minFilterWords, maxFilterWords = 1 << 20 / 8, 16 << 20 / 8
)

// fingerprint is the hash of an id's key.
type fingerprint uint64

var fingerprintSeed = maphash.MakeSeed()

func fingerprintOf(key []byte) fingerprint { return fingerprint(maphash.Bytes(fingerprintSeed, key)) }

// bloomFilter can tell that an id is not among those that it was given.
type bloomFilter struct {
	words []uint64
	count int
}

// newBloomFilter leaves room for as many ids again.
func newBloomFilter(ids int) *bloomFilter {
	return &bloomFilter{words: make([]uint64, min(max(2*ids/idsPerWord, minFilterWords), maxFilterWords))}
}

// add sets bits of only one word, which costs a single cache miss.
func (f *bloomFilter) add(id fingerprint) (wereSet bool) {
	at, _ := bits.Mul64(uint64(id), uint64(len(f.words)))
	mask := uint64(1)<<(id&63) | 1<<(id>>6&63) | 1<<(id>>12&63) | 1<<(id>>18&63) | 1<<(id>>24&63)
	if f.words[at]&mask == mask {
		return true
	}
	f.words[at] |= mask
	f.count++
	return false
}

// outgrown reports whether a new filter would be larger, and is needed.
func (f *bloomFilter) outgrown() bool {
	return f.count > idsPerWord*len(f.words) && len(f.words) < maxFilterWords
}
