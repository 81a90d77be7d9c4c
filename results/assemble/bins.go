package assemble

import (
	"math"
	"math/bits"
	"slices"
	"sort"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// fewTokens is the count below which a bin has no interval: KLDs have so long a tail that it would be far too short.
const fewTokens = 30

// mostPositionBins is one for each bit of a position. Halving gives fewer.
const mostPositionBins = 32

// confidenceEdges set the near certainties apart, which are common and whose KLDs are far smaller than the rest's.
var confidenceEdges = []float64{0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.99, 1}

// ByPosition bins one benchmark's tokens by their position in the sequence.
func ByPosition(tokens []results.Token) []results.Bin {
	if len(tokens) == 0 {
		return nil
	}
	first, last := tokens[0].Position, tokens[0].Position
	for _, token := range tokens {
		first, last = min(first, token.Position), max(last, token.Position)
	}
	edges := positionEdges(int64(first), int64(last)+1)
	return binned(tokens, edges, func(token results.Token) float64 { return float64(token.Position) })
}

// byConfidence is nil if any token lacks the ref's confidence: the others alone would be another text.
func byConfidence(tokens []results.Token) []results.Bin {
	if slices.ContainsFunc(tokens, func(token results.Token) bool { return token.RefTop1Prob == 0 }) {
		return nil
	}
	return binned(tokens, confidenceEdges, func(token results.Token) float64 { return float64(token.RefTop1Prob) })
}

// positionEdges cuts the positions from first up to end at the powers of two, and halves those bins until there are
// enough. So both the start and the far end of a long context show, and so does a context's second half alone.
func positionEdges(first, end int64) []float64 {
	const enoughBins, leastWidth = 8, 8
	for halvings := 0; ; halvings++ {
		edges, width := []float64{float64(first)}, int64(0)
		for edge := first; edge < end; {
			octave := int64(1) << bits.Len64(uint64(edge)) / 2 // the largest power of two up to edge
			width = max(octave>>halvings, leastWidth)
			edge = min(edge/width*width+width, end)
			edges = append(edges, float64(edge))
		}
		if len(edges) > enoughBins || width == leastWidth {
			return edges
		}
	}
}

// binned relies on a sequence's tokens standing together. No value may lie below the first edge.
func binned(tokens []results.Token, edges []float64, value func(results.Token) float64) (bins []results.Bin) {
	count := len(edges) - 1
	clusters := make([][]metrics.Cluster, count) // [bin][sequence that has a token in it]
	latest := make([]int32, count)               // the sequence of each bin's last cluster
	for _, token := range tokens {
		own := value(token)
		bin := sort.Search(count-1, func(bin int) bool { return own < edges[bin+1] })
		if clusters[bin] == nil || latest[bin] != token.Sequence {
			clusters[bin], latest[bin] = append(clusters[bin], metrics.Cluster{}), token.Sequence
		}
		cluster := &clusters[bin][len(clusters[bin])-1]
		cluster.Sum += token.KLD
		cluster.Count++
	}
	for index, sequences := range clusters {
		if sequences == nil {
			continue
		}
		bin := results.Bin{From: edges[index], To: edges[index+1], Sequences: len(sequences)}
		for _, cluster := range sequences {
			bin.ScoredTokens += cluster.Count
		}
		bin.MeanKLD, bin.MeanKLDCI = mean(sequences, 0, math.MaxFloat64)
		if bin.Sequences < fewSequences || bin.ScoredTokens < fewTokens {
			bin.MeanKLDCI = nil
		}
		bins = append(bins, bin)
	}
	return bins
}
