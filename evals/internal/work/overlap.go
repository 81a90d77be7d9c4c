package work

import (
	"iter"
	"math/bits"
)

// ChanceOverlap is the Overlap that texts of one kind may have from their stock phrases.
const ChanceOverlap = 0.1

// Overlap returns the share, from 0 to 1, of the different runs of tokens in some passages that others have too.
// A run is long enough to be no chance match, and counts once however often it is repeated, as a system prompt is.
func Overlap(passages, others iter.Seq[[]int32]) float64 {
	// Of a long text, only the runs whose hashes end in enough zeros are looked for.
	const mostRuns = 1 << 16
	shared, zeros := map[uint64]bool{}, 0
	for hash := range runs(passages) {
		if bits.TrailingZeros64(hash) >= zeros {
			shared[hash] = false
		}
		if len(shared) < mostRuns {
			continue
		}
		zeros++
		for known := range shared {
			if bits.TrailingZeros64(known) < zeros {
				delete(shared, known)
			}
		}
	}
	count := 0
	for hash := range runs(others) {
		if counted, known := shared[hash]; known && !counted {
			shared[hash], count = true, count+1
		}
	}
	return float64(count) / float64(max(len(shared), 1))
}

// runs hashes every run, wherever the windows were cut. A shorter passage is one run.
func runs(passages iter.Seq[[]int32]) iter.Seq[uint64] {
	const length, multiplier = 16, 0x9E3779B97F4A7C15
	return func(yield func(uint64) bool) {
		for tokens := range passages {
			for start := 0; start < len(tokens) && (start == 0 || start+length <= len(tokens)); start++ {
				hash := uint64(0)
				for _, token := range tokens[start:min(start+length, len(tokens))] {
					hash = (hash + uint64(token) + 1) * multiplier
					hash ^= hash >> 32
				}
				if !yield(hash) {
					return
				}
			}
		}
	}
}
