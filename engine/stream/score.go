package stream

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/metrics/divergence"
)

// tally is what is known so far of one scored token under the ref and one coder.
type tally struct {
	divergence.Pair
	refTarget, coderTarget     float32 // the true token's logits
	refExcluded, coderExcluded divergence.Mass
}

// split cuts a band of logits where the shared vocabulary ends.
func split(band []float32, firstID, shared int) (inside, outside []float32) {
	count := min(max(shared-firstID, 0), len(band))
	return band[:count], band[count:]
}

// scored lists the rows that predict a scored token, those tokens' ids, and their places.
func (v *wave) scored() (rows, targets []int32, tokens []Token) {
	for index, sequence := range v.sequences {
		for _, position := range sequence.Scored {
			rows = append(rows, int32(v.passes[0].batch.Segments[index].Start)+position-1)
			targets = append(targets, sequence.Tokens[position])
			tokens = append(tokens, Token{Sequence: int32(index), Position: position})
		}
	}
	return rows, targets, tokens
}

// score applies the heads to the rows that predict a scored token.
func (v *wave) score(heads []device.Head, progress func(float64)) {
	rows, targets, tokens := v.scored()
	coders := v.passes[1:]
	var tallies []tally // [row, coder]
	if !v.w.Idle() {
		tallies = make([]tally, len(rows)*len(coders))
	}
	v.w.Logits(heads, rows, progress, func(index, firstID int, bands [][]float32) {
		for number, coder := range coders {
			t := &tallies[index*len(coders)+number]
			ref, refOutside := split(bands[0], firstID, coder.Shared)
			own, ownOutside := split(bands[1+number], firstID, coder.Shared)
			t.Add(firstID, ref, own)
			t.refExcluded.Add(refOutside)
			t.coderExcluded.Add(ownOutside)
			if at := int(targets[index]) - firstID; at >= 0 && at < len(ref) {
				t.refTarget, t.coderTarget = ref[at], own[at]
			}
		}
	})
	for number := range coders {
		if !v.w.Idle() {
			v.record(number, heads[1+number], rows, tokens, func(index int) *tally { return &tallies[index*len(coders)+number] })
		}
	}
}

// record adds one coder's scored tokens to its measurement.
func (v *wave) record(number int, head device.Head, rows []int32, tokens []Token, tallyOf func(int) *tally) {
	coder, measurement := v.passes[1+number], &v.Measurements[number]
	var unranked []int
	var unrankedRows []int32
	for index := range tokens {
		t, token := tallyOf(index), &tokens[index]
		token.KLD = t.KLD()
		token.RefLogProbability, token.CoderLogProbability = t.Ref.LogProbability(t.refTarget), t.Coder.LogProbability(t.coderTarget)
		token.RefTop, token.CoderTop = t.Tops()
		refExcluded, coderExcluded := t.refExcluded.Share(&t.Ref), t.coderExcluded.Share(&t.Coder)
		if !finite(token.KLD + refExcluded + coderExcluded) {
			faulty := coder
			if !finite(token.RefLogProbability + refExcluded) {
				faulty = v.passes[0]
			}
			v.failHead(faulty, int(rows[index]))
			return
		}
		measurement.RefExcludedSums[token.Sequence] += refExcluded
		measurement.CoderExcludedSums[token.Sequence] += coderExcluded
		rank, known := t.Rank()
		if token.Rank = int32(rank); !known {
			token.Rank, unranked, unrankedRows = 1, append(unranked, index), append(unrankedRows, rows[index])
		}
	}
	// The few tokens that the coder ranks far down are worth a second pass over its head.
	v.w.Logits([]device.Head{head}, unrankedRows, nil, func(index, firstID int, bands [][]float32) {
		inside, _ := split(bands[0], firstID, coder.Shared)
		tokens[unranked[index]].Rank += int32(tallyOf(unranked[index]).Ahead(firstID, inside))
	})
	measurement.Tokens = append(measurement.Tokens, tokens...)
}
