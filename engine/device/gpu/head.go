//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/metrics/divergence"
)

func headRoundsInput(head device.Head) bool { return roundsInput(head.Weights) }

// results makes room for what an operation returns, unless the device is idle.
func results[T any](w *workspace, count int) []T {
	if w.Idle() {
		return nil
	}
	return make([]T, count)
}

func (w *workspace) CompareHeads(
	ref device.Head, coders []device.Head, rows, targets []int32, progress func(float64),
) []device.Tally {
	heads := append([]device.Head{ref}, coders...)
	if w.talliedOnHost = slices.ContainsFunc(heads, headRoundsInput); w.talliedOnHost {
		defer w.fallBack("CompareHeads", &ref, &coders)()
		return w.host.CompareHeads(ref, coders, rows, targets, progress)
	}
	defer w.Release(w.Mark())
	p, tallies := w.newLogitPass(heads, rows), results[device.Tally](w, len(rows)*len(coders))
	rankings := make([]ranking, len(coders))
	for coder := range coders {
		rankings[coder] = p.newRanking(divergence.Ranked)
	}
	var refLogits logitBand
	p.eachBand(progress, func(head int, logits logitBand) {
		if head == 0 {
			refLogits = logits
			return
		}
		coder := head - 1
		tallyOf := func(row int) *device.Tally { return &tallies[row*len(coders)+coder] }
		refInside, refOutside := refLogits.split(coders[coder].Vocabulary)
		inside, outside := logits.split(coders[coder].Vocabulary)
		p.compare(refInside, inside, func(row int, sums divergence.BandSums) { tallyOf(row).AddSums(sums) })
		p.rank(&rankings[coder], inside)
		if targets == nil {
			return
		}
		p.weigh(refOutside, func(row int) *divergence.Mass { return &tallyOf(row).RefExcluded })
		p.weigh(outside, func(row int) *divergence.Mass { return &tallyOf(row).CoderExcluded })
		var refPicks, coderPicks []pick
		for row, id := range targets[:len(rows)] {
			if refInside.holds(id) && inside.holds(id) {
				refPicks = append(refPicks, pick{row, int(id), &tallyOf(row).RefTarget})
				coderPicks = append(coderPicks, pick{row, int(id), &tallyOf(row).CoderTarget})
			}
		}
		p.pick(refInside, refPicks)
		p.pick(inside, coderPicks)
	})
	for coder, best := range rankings {
		p.readRanking(best, func(row int, logit device.Logit) {
			tallies[row*len(coders)+coder].AddRanked(logit.ID, logit.Value)
		})
	}
	return tallies
}

func (w *workspace) CompareRecords(
	ref []divergence.Record, coders []device.Head, rows, targets []int32,
) []device.Tally {
	w.talliedOnHost = true
	defer w.fallBack("CompareRecords", &coders)()
	return w.host.CompareRecords(ref, coders, rows, targets)
}

// CountAhead runs where the tallies were made, since it needs their logits to the last bit.
func (w *workspace) CountAhead(coder device.Head, rows []int32, tallies []*device.Tally) []int {
	if len(rows) == 0 {
		return results[int](w, 0)
	}
	if w.talliedOnHost || headRoundsInput(coder) {
		defer w.fallBack("CountAhead", &coder)()
		return w.host.CountAhead(coder, rows, tallies)
	}
	defer w.Release(w.Mark())
	p, counts := w.newLogitPass([]device.Head{coder}, rows), results[int](w, len(rows))
	var entries []uint32
	for row := range counts {
		refTop, _ := tallies[row].Tops()
		entries = append(entries, uint32(refTop), math.Float32bits(tallies[row].CoderAtRefTop()))
	}
	refTops, ahead := table(w, len(rows), 2, entries), p.results.Reshaped(len(rows), 1)
	p.eachBand(nil, func(_ int, logits logitBand) {
		if inside, _ := logits.split(coder.Vocabulary); inside.Width > 0 {
			p.run(countLogits, ahead, inside, refTops)
			p.awaitRows(ahead, func(row int, words []uint32) { counts[row] += int(words[0]) })
		}
	})
	return counts
}

func (w *workspace) Summarise(
	head device.Head, rows []int32, top int, asked [][]int32, progress func(float64),
) []device.Summary {
	if headRoundsInput(head) {
		defer w.fallBack("Summarise", &head)()
		return w.host.Summarise(head, rows, top, asked, progress)
	}
	defer w.Release(w.Mark())
	p, summaries := w.newLogitPass([]device.Head{head}, rows), results[device.Summary](w, len(rows))
	for row := range summaries {
		summaries[row] = device.Summary{Top: make([]device.Logit, 0, top), Asked: make([]float32, len(asked[row]))}
	}
	best := p.newRanking(top)
	p.eachBand(progress, func(_ int, logits logitBand) {
		inside, _ := logits.split(head.Vocabulary)
		p.weigh(inside, func(row int) *divergence.Mass { return &summaries[row].Mass })
		p.rank(&best, inside)
		var picks []pick
		for row, ids := range asked[:len(rows)] {
			at, _ := slices.BinarySearch(ids, int32(logits.firstID))
			for ; at < len(ids) && logits.holds(ids[at]); at++ {
				picks = append(picks, pick{row, int(ids[at]), &summaries[row].Asked[at]})
			}
		}
		p.pick(logits, picks)
	})
	p.readRanking(best, func(row int, logit device.Logit) { summaries[row].Top = append(summaries[row].Top, logit) })
	return summaries
}

// noteTallies adds to the results a row of each figure of some tallies. Ids and ranks count by their last digits, so
// that one which is a little wrong is beyond any tolerance.
func (t *trial) noteTallies(coders []device.Head, rows []int32, tallies []device.Tally) {
	const lastDigits = 101
	var figures [9][]float64
	for index := range tallies {
		tally := &tallies[index]
		refTop, coderTop := tally.Tops()
		rank, _ := tally.Rank()
		for number, figure := range [...]float64{
			tally.KLD(), tally.RefTopProbability(), float64(rank),
			float64(refTop % lastDigits), float64(coderTop % lastDigits),
			tally.Ref.LogProbability(tally.RefTarget), tally.Coder.LogProbability(tally.CoderTarget),
			tally.RefExcluded.Share(&tally.Ref), tally.CoderExcluded.Share(&tally.Coder),
		} {
			figures[number] = append(figures[number], figure)
		}
	}
	for _, values := range figures {
		note(t, values...)
	}
	for number, coder := range coders {
		var own []*device.Tally
		for index := number; index < len(tallies); index += len(coders) {
			own = append(own, &tallies[index])
		}
		counts := t.CountAhead(coder, rows, own)
		for index := range counts {
			counts[index] %= lastDigits
		}
		note(t, counts...)
	}
}

func (t *trial) noteSummaries(summaries []device.Summary) {
	for _, summary := range summaries {
		var ids []int32
		values := append([]float32{float32(summary.Mass.LogProbability(0))}, summary.Asked...)
		for _, logit := range summary.Top {
			ids, values = append(ids, logit.ID), append(values, logit.Value)
		}
		note(t, ids...)
		note(t, values...)
	}
}

var _ = register(check{name: "the head", tolerance: floatTolerance, run: func(t *trial) {
	const ids, hidden = bandIDs + 77, 9
	ref := device.Head{Weights: t.matrix("F32", ids, hidden), Scale: 2, Cap: 20, Hidden: t.random(4, hidden)}
	coder := device.Head{Weights: t.matrix("F32", ids-9, hidden), Scale: 1, Hidden: ref.Hidden, Vocabulary: ids - 20}
	rows, coders := []int32{3, 0, 2}, []device.Head{coder}
	t.noteTallies(coders, rows, t.CompareHeads(ref, coders, rows, []int32{5, bandIDs + 1, 700}, nil))
	t.noteSummaries(t.Summarise(coder, rows, 5, [][]int32{{1, bandIDs}, nil, {ids - 10, ids}}, nil))
}}, check{name: "a small divergence", tolerance: 0.01, run: func(t *trial) {
	ref := device.Head{Weights: t.matrix("F32", 300, 9), Scale: 2, Hidden: t.random(1, 9), Vocabulary: 300}
	near := ref
	near.Scale *= 1.001
	for _, tally := range t.CompareHeads(ref, []device.Head{ref, near}, []int32{0}, nil, nil) {
		note(t, tally.KLD())
	}
}})
