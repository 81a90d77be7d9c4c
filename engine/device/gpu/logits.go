//go:build gpu

package gpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
	"github.com/moeval/moeval/metrics/divergence"
)

// This file makes logits a band of the vocabulary at a time, and takes statistics of them on the card.

const (
	// bandIDs fixes the order in which a token's logits are reduced, so it is a constant: MOST_WIDTH in logits.comp.
	bandIDs = 2048
	// The host waits for the card once so many words of statistics are on their way.
	mostAwaitedWords = 4 << 20
	sumWords         = 8 // of a band's sums for one row
)

// The actions of logits.comp.
const (
	sumLogits = iota
	rankLogits
	countLogits
	pickLogits
)

// logitPass takes some rows of the heads' hidden states through the vocabulary.
type logitPass struct {
	w      *workspace
	heads  []device.Head
	inputs []operand
	rows   int
	ids    int // of the largest head
	gather
	tiles device.Tensor
	// picks and results are scratch for what is asked of a band, and for the answers.
	picks, results device.Tensor

	// awaited are to be called in order, once their results have arrived.
	awaited      []func()
	awaitedWords int
}

// newLogitPass takes scratch. A rehearsal that names no rows counts all of them.
func (w *workspace) newLogitPass(heads []device.Head, rows []int32) *logitPass {
	p := &logitPass{w: w, heads: heads, rows: len(rows)}
	if len(rows) == 0 && w.Idle() {
		p.rows = heads[0].Hidden.Rows
	}
	for _, head := range heads {
		p.inputs, p.ids = append(p.inputs, w.inputFor(head.Hidden, head.Weights)), max(p.ids, head.Weights.Rows)
	}
	p.gather, p.tiles = gather{choices: table(w, p.rows, 1, rows), slots: 1}, w.tilesOf(p.rows)
	p.results, p.picks = w.Tensor(p.rows, sumWords), w.Tensor(p.rows*sumWords, 2)
	return p
}

// logitBand is a head's logits for consecutive ids: [rows, ids], of which there may be none.
type logitBand struct {
	device.Tensor
	firstID int
}

// split cuts a band where a vocabulary ends.
func (b logitBand) split(vocabulary int) (inside, outside logitBand) {
	count := min(max(vocabulary-b.firstID, 0), b.Width)
	return logitBand{b.Columns(0, count), b.firstID}, logitBand{b.Columns(count, b.Width-count), b.firstID + count}
}

// eachBand visits every head with each band, in the order of the ids, and then waits for all results. The first head
// comes first, and its logits last until the next band. Heads that share a matrix have it sent once.
func (p *logitPass) eachBand(progress func(done float64), visit func(head int, logits logitBand)) {
	w, width := p.w, min(bandIDs, p.ids)
	firstLogits, otherLogits := w.Tensor(p.rows, width), device.Tensor{}
	if len(p.heads) > 1 {
		otherLogits = w.Tensor(p.rows, width)
	}
	for firstID := 0; firstID < p.ids && p.rows > 0; firstID += bandIDs {
		if progress != nil && !w.Idle() {
			progress(float64(firstID) / float64(p.ids))
		}
		for owner, head := range p.heads {
			shares := func(other device.Head) bool { return other.Weights == head.Weights }
			if slices.IndexFunc(p.heads, shares) < owner {
				continue
			}
			mark, ids := w.Mark(), max(min(bandIDs, head.Weights.Rows-firstID), 0)
			var weights operand
			if ids > 0 {
				weights = w.bandsOf([]*device.Matrix{head.Weights}, firstID, ids)
			}
			for index := owner; index < len(p.heads) && !w.Idle(); index++ {
				if !shares(p.heads[index]) {
					continue
				}
				logits := otherLogits.Columns(0, ids)
				if index == 0 {
					logits = firstLogits.Columns(0, ids)
				}
				w.multiply(product{logits, p.inputs[index], p.gather, p.tiles, epilogue{head: &p.heads[index]}},
					weights, device.Tensor{})
				visit(index, logitBand{logits, firstID})
			}
			w.Release(mark)
		}
		if w.Idle() { // no later band is larger
			return
		}
	}
	p.settle()
}

// await has a tensor's words, as they are now, handed to use later, unless the device is idle by then.
func (p *logitPass) await(source device.Tensor, use func(words []uint32)) {
	if p.w.Idle() {
		return
	}
	words := make([]uint32, extent(source))
	receive(p.w, words, Statistics, source)
	p.awaited = append(p.awaited, func() { use(words) })
	if p.awaitedWords += len(words); p.awaitedWords >= mostAwaitedWords {
		p.settle()
	}
}

// awaitRows is await with a call for each row, on any of the host's threads.
func (p *logitPass) awaitRows(source device.Tensor, use func(row int, words []uint32)) {
	const pieceRows = 1024
	p.await(source, func(words []uint32) {
		p.w.each(device.Pieces(source.Rows, pieceRows), func(_ *device.Stage, piece int) {
			for row := piece * pieceRows; row < min((piece+1)*pieceRows, source.Rows); row++ {
				use(row, words[row*source.Stride:][:source.Width])
			}
		})
	})
}

func (p *logitPass) settle() {
	if p.w.wait() {
		for _, use := range p.awaited {
			use()
		}
	}
	p.awaited, p.awaitedWords = nil, 0
}

// run does an action of logits.comp for each row of results.
func (p *logitPass) run(action int, results device.Tensor, logits logitBand, others device.Tensor) {
	top, rowWork := 0, 32*vulkan.WorkPerByte*float64(logits.Width)
	switch action {
	case pickLogits:
		rowWork = 1024 * vulkan.WorkPerByte // of starting a workgroup
	case rankLogits:
		top = results.Width / 2
		// The band may be all candidates, each of which is compared with all others.
		rowWork += 2 * float64(logits.Width+top) * float64(logits.Width+top)
	}
	p.w.inPieces(results.Rows, rowWork, func(first, rows int) {
		own := logits.Slice(first, rows)
		if action == pickLogits {
			own = logits.Tensor
		}
		p.w.run(dispatch{
			shader: "logits", groups: [3]int{rows, 1, 1}, work: rowWork * float64(rows),
			tensors: []binding{writes(results.Slice(first, rows)), reads(own), reads(others.Slice(first, rows))},
			push:    []any{action, logits.Width, logits.firstID, top},
		})
	})
}

// compare reduces two bands of the same ids.
func (p *logitPass) compare(ref, coder logitBand, use func(row int, sums divergence.BandSums)) {
	if ref.Width = min(ref.Width, coder.Width); ref.Width > 0 {
		p.run(sumLogits, p.results, ref, coder.Tensor)
		p.awaitRows(p.results, func(row int, words []uint32) { use(row, bandSums(words, ref.firstID)) })
	}
}

// weigh adds a band to each row's mass.
func (p *logitPass) weigh(logits logitBand, massOf func(row int) *divergence.Mass) {
	p.compare(logits, logits, func(row int, sums divergence.BandSums) {
		massOf(row).AddSum(sums.RefLargest, sums.RefSum)
	})
}

// bandSums reads what the shader made of one row. A small divergence is the difference of two masses that float32
// cannot tell apart. So with the weights e = exp(ref - its largest), and the gaps g = ref - coder, less the gap at the
// ref's top, the shader sums e, e × g and e × (exp(-g) - 1 + g). The coder's mass is the first, less the second, plus
// the third. Their rounding errors then cancel in the divergence, and equal logits give equal masses.
func bandSums(words []uint32, firstID int) divergence.BandSums {
	const refFault, coderFault, faultBits = 1, 2, 2
	number := func(index int) float64 { return float64(math.Float32frombits(words[index])) }
	refLargest, coderLargest, coderAtRefTop := number(1), number(2), number(3)
	refSum, gapSum, curvedSum, coderSum := number(4), number(5), number(6), number(7)
	if curvedSum <= refSum { // otherwise the models are far apart, and the plain sum is the better
		coderSum = (refSum - gapSum + curvedSum) * math.Exp(coderAtRefTop-coderLargest)
	}
	if words[0]&refFault != 0 {
		refSum = math.NaN()
	}
	if words[0]&coderFault != 0 {
		coderSum = math.NaN()
	} else if words[0]&refFault != 0 {
		coderSum = number(7)
	}
	return divergence.BandSums{
		RefTop: int32(firstID) + int32(words[0]>>faultBits), RefLargest: float32(refLargest),
		CoderLargest: float32(coderLargest), CoderAtRefTop: float32(coderAtRefTop),
		RefSum: refSum, CoderSum: coderSum, Weighted: gapSum + refSum*(refLargest-coderAtRefTop),
	}
}

// pick asks for one logit.
type pick struct {
	row, id int
	target  *float32
}

// pick fetches some logits of a band.
func (p *logitPass) pick(logits logitBand, picks []pick) {
	for some := range slices.Chunk(picks, p.picks.Rows) {
		entries := make([]int32, 0, 2*len(some))
		for _, own := range some {
			entries = append(entries, int32(own.row), int32(own.id-logits.firstID))
		}
		send(p.w, p.picks, Tables, entries)
		results := p.results.Reshaped(len(some), 1)
		p.run(pickLogits, results, logits, p.picks)
		p.await(results, func(words []uint32) {
			for index, own := range some {
				*own.target = math.Float32frombits(words[index])
			}
		})
	}
}

func (b logitBand) holds(id int32) bool { return b.firstID <= int(id) && int(id) < b.firstID+b.Width }

// ranking is each row's best logits so far, on the card: an id and a value for each, the best first.
type ranking struct {
	best, spare device.Tensor
	known       int // how many there are
}

func (p *logitPass) newRanking(top int) ranking {
	return ranking{best: p.w.Tensor(p.rows, 2*top), spare: p.w.Tensor(p.rows, 2*top)}
}

// rank merges a band into a ranking, which has seen all earlier ids.
func (p *logitPass) rank(r *ranking, logits logitBand) {
	if logits.Width > 0 && r.best.Width > 0 {
		p.run(rankLogits, r.spare, logits, r.best)
		r.best, r.spare, r.known = r.spare, r.best, min(r.known+logits.Width, r.best.Width/2)
	}
}

// readRanking waits for a ranking, and hands over each row's logits in order.
func (p *logitPass) readRanking(r ranking, use func(row int, logit device.Logit)) {
	if r.known == 0 {
		return
	}
	p.awaitRows(r.best, func(row int, words []uint32) {
		for pair := range slices.Chunk(words[:2*r.known], 2) {
			use(row, device.Logit{ID: int32(pair[0]), Value: math.Float32frombits(pair[1])})
		}
	})
	p.settle()
}
