package task

import (
	"iter"
	"maps"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	expertsdoc "github.com/moeval/moeval/results/experts"
)

// ChanceOverlap is the Overlap that texts of one kind may have from their stock phrases.
const ChanceOverlap = 0.1

// Overlap returns the share, from 0 to 1, of the different runs of tokens in some passages that others have too.
// A run is long enough to be no chance match, and counts once however often it is repeated, as a system prompt is.
func Overlap(passages, others iter.Seq[[]int32]) float64 {
	shared, _ := sample(passages, 1<<16)
	count := 0
	for hash := range runs(others) {
		if counted, known := shared[hash]; known && !counted {
			shared[hash], count = true, count+1
		}
	}
	return float64(count) / float64(max(len(shared), 1))
}

// sample returns at most so many of the passages' runs: those whose hashes end in at least some zeros. All are false.
func sample(passages iter.Seq[[]int32], most int) (hashes map[uint64]bool, zeros int) {
	hashes = map[uint64]bool{}
	for hash := range runs(passages) {
		if bits.TrailingZeros64(hash) >= zeros {
			hashes[hash] = false
		}
		for len(hashes) > most {
			zeros++
			maps.DeleteFunc(hashes, func(known uint64, _ bool) bool { return bits.TrailingZeros64(known) < zeros })
		}
	}
	return hashes, zeros
}

// Sketch stands for some passages in a profile, which holds no text.
func Sketch(passages iter.Seq[[]int32]) *expertsdoc.Sketch {
	hashes, zeros := sample(passages, 1<<11)
	var words []string
	for _, hash := range slices.Sorted(maps.Keys(hashes)) {
		words = append(words, strconv.FormatUint(hash, 16))
	}
	return &expertsdoc.Sketch{Zeros: zeros, Hashes: strings.Join(words, " ")}
}

// OverlapWithSketch estimates Overlap from the runs that the sketch would have kept.
func OverlapWithSketch(passages iter.Seq[[]int32], sketch expertsdoc.Sketch) float64 {
	own, zeros := sample(passages, 1<<16)
	maps.DeleteFunc(own, func(hash uint64, _ bool) bool {
		return bits.TrailingZeros64(hash) < max(zeros, sketch.Zeros)
	})
	count := 0
	for word := range strings.FieldsSeq(sketch.Hashes) {
		hash, err := strconv.ParseUint(word, 16, 64)
		if _, shared := own[hash]; shared && err == nil {
			count++
		}
	}
	return float64(count) / float64(max(len(own), 1))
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
