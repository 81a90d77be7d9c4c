package cpu

import (
	"slices"
	"sort"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
	"github.com/moeval/moeval/metrics/divergence"
)

const (
	// bandRows fixes the order in which a token's logits are reduced, so it is a constant.
	bandRows = 512
	// logitTokens is the most tokens whose logits a worker holds.
	logitTokens = 32 * tiles.Tokens
)

// eachBand applies several heads to the same rows of their hidden states, a band of the vocabulary at a
// time, so that no token's logits are ever held whole and each head is read once. visit gets, for
// each head, the logits of ids from firstID on (fewer, or none, past its end) at rows[index]. One
// index's bands come in order; different indices are visited concurrently. progress, which may be nil,
// is told the share of the vocabulary that is done.
func (w *workspace) eachBand(
	heads []device.Head, rows []int32, progress func(done float64), visit func(index, firstID int, logits [][]float32),
) {
	defer w.Release(w.Mark())
	// The more workers wait at a barrier, the more bands are packed between two.
	const workersPerBand, mostBands = 4, 32
	stepRows := bandRows * min(device.Pieces(len(w.workers), workersPerBand), mostBands)
	inputs, panels := make([]tiles.Input, len(heads)), make([]*tiles.Panel, len(heads))
	var owners []int // the first head of each matrix, whose panel the others share
	vocabulary := 0
	for index, head := range heads {
		inputs[index], vocabulary = w.input(head.Hidden, head.Weights), max(vocabulary, head.Weights.Rows)
		owner := slices.IndexFunc(heads, func(other device.Head) bool { return other.Weights == head.Weights })
		if owner < index {
			panels[index] = panels[owner]
			continue
		}
		panels[index], owners = new(tiles.Panel), append(owners, index)
		words := tiles.PanelWords(w.kind(head.Weights), min(stepRows, head.Weights.Rows), head.Weights.Columns)
		panels[index].Adopt(take[float32](&w.arena, words))
	}
	w.expectWorkerBytes(4 * len(heads) * logitTokens * bandRows)

	// rowsFrom is how many of a head's rows there are from an id on, up to a limit.
	rowsFrom := func(head, firstID, limit int) int { return max(min(limit, heads[head].Weights.Rows-firstID), 0) }
	tokens := []product{{rowPieces: 1, tokens: len(rows), cost: 1, least: 2 * tiles.Tokens, most: logitTokens}}
	for start := 0; start < vocabulary && len(rows) > 0 && !w.Idle(); start += stepRows {
		if progress != nil {
			progress(float64(start) / float64(vocabulary))
		}
		for _, index := range owners {
			matrix := heads[index].Weights
			panels[index].Reset(w.kind(matrix), rowsFrom(index, start, stepRows), matrix.Columns)
		}
		packs := stepRows / tiles.RowStep
		w.each(len(owners)*packs, func(worker *thread, number int) {
			index, row := owners[number/packs], number%packs*tiles.RowStep
			count := rowsFrom(index, start+row, tiles.RowStep)
			w.pack(&worker.Stage, panels[index], row, heads[index].Weights, start+row, count)
		})
		w.eachPiece(tokens, func(worker *thread, p piece) {
			count := p.end - p.first
			buffer, logits := worker.scratch(len(heads)*logitTokens*bandRows), worker.lists(len(heads))
			for firstID := start; firstID < min(start+stepRows, vocabulary); firstID += bandRows {
				for index, head := range heads {
					band := tiles.Region{FirstRow: firstID - start, Rows: rowsFrom(index, firstID, bandRows)}
					band.Columns = head.Weights.Columns
					panels[index].MultiplyRegion(&tiles.Product{
						Count: count, Input: inputs[index], InputRows: rows[p.first:p.end],
						Output: buffer[index*count*bandRows:], Stride: bandRows,
					}, band)
				}
				for token := range count {
					for index, head := range heads {
						logits[index] = buffer[(index*count+token)*bandRows:][:rowsFrom(index, firstID, bandRows)]
						if head.Scale != 1 {
							vector.Scale(logits[index], head.Scale)
						}
						if head.Cap != 0 {
							expose(logits[index])
							vector.SoftClip(logits[index], head.Cap)
						}
					}
					visit(p.first+token, firstID, logits)
				}
			}
		})
	}
}

// results makes room for what an operation returns, unless the device is idle.
func results[T any](w *workspace, count int) []T {
	if w.Idle() {
		return nil
	}
	return make([]T, count)
}

// split cuts a band of logits where a vocabulary ends.
func split(band []float32, firstID, vocabulary int) (inside, outside []float32) {
	count := min(max(vocabulary-firstID, 0), len(band))
	return band[:count], band[count:]
}

func (w *workspace) CompareHeads(
	ref device.Head, coders []device.Head, rows, targets []int32, progress func(float64),
) []device.Tally {
	tallies := results[device.Tally](w, len(rows)*len(coders))
	w.eachBand(append([]device.Head{ref}, coders...), rows, progress, func(index, firstID int, bands [][]float32) {
		for number := range coders {
			t, vocabulary := &tallies[index*len(coders)+number], coders[number].Vocabulary
			refInside, refOutside := split(bands[0], firstID, vocabulary)
			inside, outside := split(bands[1+number], firstID, vocabulary)
			t.Add(firstID, refInside, inside)
			if targets == nil {
				continue
			}
			t.RefExcluded.Add(refOutside)
			t.CoderExcluded.Add(outside)
			if at := int(targets[index]) - firstID; at >= 0 && at < len(refInside) {
				t.RefTarget, t.CoderTarget = refInside[at], inside[at]
			}
		}
	})
	return tallies
}

func (w *workspace) CompareRecords(
	ref []divergence.Record, coders []device.Head, rows, targets []int32,
) []device.Tally {
	tallies := results[device.Tally](w, len(rows)*len(coders))
	w.eachBand(coders, rows, nil, func(index, firstID int, bands [][]float32) {
		var room [bandRows]float32
		refBand, target := room[:len(bands[0])], int(targets[index])
		ref[index].Decode(refBand, firstID)
		for number, band := range bands {
			t := &tallies[index*len(coders)+number]
			t.Add(firstID, refBand, band)
			if at := target - firstID; at >= 0 && at < len(band) {
				t.RefTarget, t.CoderTarget = ref[index].LogProbability(target), band[at]
			}
		}
	})
	return tallies
}

func (w *workspace) CountAhead(coder device.Head, rows []int32, tallies []*device.Tally) []int {
	counts := results[int](w, len(rows))
	w.eachBand([]device.Head{coder}, rows, nil, func(index, firstID int, bands [][]float32) {
		inside, _ := split(bands[0], firstID, coder.Vocabulary)
		counts[index] += tallies[index].Ahead(firstID, inside)
	})
	return counts
}

func (w *workspace) Summarise(
	head device.Head, rows []int32, top int, asked [][]int32, progress func(float64),
) []device.Summary {
	summaries := results[device.Summary](w, len(rows))
	for index := range summaries {
		summaries[index] = device.Summary{Top: make([]device.Logit, 0, top), Asked: make([]float32, len(asked[index]))}
	}
	w.eachBand([]device.Head{head}, rows, progress, func(index, firstID int, bands [][]float32) {
		summary, ids := &summaries[index], asked[index]
		inside, _ := split(bands[0], firstID, head.Vocabulary)
		summary.Mass.Add(inside)
		summary.Top = keepTop(summary.Top, firstID, inside)
		at, _ := slices.BinarySearch(ids, int32(firstID))
		for ; at < len(ids) && int(ids[at]) < firstID+len(bands[0]); at++ {
			summary.Asked[at] = bands[0][int(ids[at])-firstID]
		}
	})
	return summaries
}

// keepTop merges a band into the largest logits so far, of which it keeps as many as top has room for.
func keepTop(top []device.Logit, firstID int, band []float32) []device.Logit {
	if cap(top) == 0 {
		return top
	}
	floor := -infinity
	for offset, value := range band {
		if len(top) == cap(top) {
			floor = top[len(top)-1].Value
		}
		if value > floor {
			slot := sort.Search(len(top), func(index int) bool { return top[index].Value < value })
			logit := device.Logit{ID: int32(firstID + offset), Value: value}
			top = slices.Insert(top[:min(len(top), cap(top)-1)], slot, logit)
		}
	}
	return top
}
