//go:build gpu

package gpu

import (
	"fmt"
	"testing"

	"github.com/moeval/moeval/engine/device"
)

func TestHeadsWithTiesAndUnequalVocabularies(t *testing.T) {
	const ids = 2*bandIDs + 300
	run := func(t *trial) {
		ref, rows := t.headOf(ids, 4, t.wholeNumbers(4*ids)), []int32{2, 0, 3, 1, 2}
		short, long := t.headOf(bandIDs-5, 4, t.wholeNumbers(4 * ids)[:4*(bandIDs-5)]), ref
		long.Weights, long.Vocabulary = matrixOf("F32", ids+bandIDs, 4, t.wholeNumbers(4*(ids+bandIDs))), bandIDs+9
		capped, tiny := ref, ref
		capped.Scale, capped.Cap, tiny.Vocabulary = 0.5, 3, 7
		coders := []device.Head{short, capped, long, tiny}
		t.noteTallies(coders, rows, t.CompareHeads(ref, coders, rows, []int32{0, 6, 3, 1, 2}, nil))
		var all []int32
		for id := range int32(bandIDs / 10) {
			all = append(all, 33*id)
		}
		for _, top := range []int{0, 1, 150} {
			t.noteSummaries(t.Summarise(long, rows[:2], top, [][]int32{all, nil}, nil))
			t.noteSummaries(t.Summarise(tiny, rows[:1], top, [][]int32{{8}}, nil))
		}
	}
	for _, sixteenBits := range []bool{false, true} {
		passAll(t, check{name: fmt.Sprint(sixteenBits), tolerance: floatTolerance, sixteenBits: sixteenBits, run: run})
	}
}

func TestDivergencesOfEverySize(t *testing.T) {
	const ids, rows = 3*bandIDs + 11, 3
	for _, noise := range []float64{0, 1e-4, 1.5e-3, 0.1, 1, 40} {
		passAll(t, check{name: fmt.Sprint(noise), tolerance: 1e-3, run: func(t *trial) {
			for _, spread := range []float64{0.1, 3} {
				ref, coder := t.normal(ids*rows, spread), t.normal(ids*rows, noise)
				for index := range ref {
					ref[index] += 15
					coder[index] += ref[index] + float32(min(noise*1e4, 1)*7) // a shift changes no probability
				}
				coders := []device.Head{t.headOf(ids, rows, coder)}
				for _, tally := range t.CompareHeads(t.headOf(ids, rows, ref), coders, []int32{0, 1, 2}, nil, nil) {
					note(t, tally.KLD())
				}
			}
		}})
	}
}

func TestASharedHeadCrossesOnceAndNoLogitsReturn(t *testing.T) {
	const ids, hidden, rows = 2 * bandIDs, 8, 3
	b := passes(t, cramped, check{name: "itself", sixteenBits: true, run: func(t *trial) {
		head := device.Head{Weights: t.matrix("F32", ids, hidden), Scale: 3, Vocabulary: ids}
		head.Hidden = t.random(rows, hidden)
		for _, tally := range t.CompareHeads(head, []device.Head{head, head}, []int32{0, 1, 2}, []int32{4, 5, 6}, nil) {
			note(t, tally.KLD())
		}
	}})
	traffic := b.Traffic()
	if got := traffic.Matrices["F32 [4096, 8]"]; got != 4*ids*hidden {
		t.Errorf("%d bytes of the head crossed", got)
	}
	if traffic.Bytes[Activations] != 4*rows*hidden || traffic.Bytes[Statistics] > ids {
		t.Errorf("%v bytes crossed", traffic.Bytes)
	}
}
