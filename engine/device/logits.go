package device

import (
	"slices"

	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// Head is an output head with the final hidden states that it applies to.
type Head struct {
	Weights *Matrix // [vocabulary, hidden]
	Scale   float32 // of the logits
	Hidden  Tensor
}

const (
	// bandRows fixes the order in which a token's logits are reduced, so it is a constant.
	bandRows = 512
	// logitTokens is the most tokens whose logits a worker holds.
	logitTokens = 32 * tiles.Tokens
)

// Logits applies several heads to the same rows of their hidden states, a band of the vocabulary at a
// time, so that no token's logits are ever held whole and each head is read once. visit gets, for
// each head, the logits of ids from firstID on (fewer, or none, past its end) at rows[index]. One
// index's bands come in order; different indices are visited concurrently. progress, which may be nil,
// is told the share of the vocabulary that is done.
func (w *Workspace) Logits(heads []Head, rows []int32, progress func(done float64), visit func(index, firstID int, logits [][]float32)) {
	defer w.Release(w.Mark())
	inputs, panels := make([]tiles.Input, len(heads)), make([]*tiles.Panel, len(heads))
	var owners []int // the first head of each matrix, whose panel the others share
	vocabulary := 0
	for index, head := range heads {
		inputs[index], vocabulary = w.input(head.Hidden, head.Weights), max(vocabulary, head.Weights.Rows)
		if owner := slices.IndexFunc(heads, func(other Head) bool { return other.Weights == head.Weights }); owner < index {
			panels[index] = panels[owner]
			continue
		}
		panels[index], owners = new(tiles.Panel), append(owners, index)
		panels[index].Adopt(w.Tensor(1, tiles.PanelWords(w.kind(head.Weights), bandRows, head.Weights.Columns)).Values)
	}
	w.ExpectWorkerBytes(4 * len(heads) * logitTokens * bandRows)
	chunk := min(logitTokens, Pieces(len(rows), 2*w.Threads()*tiles.Tokens)*tiles.Tokens)

	sizes := make([]int, len(heads))
	for firstID := 0; firstID < vocabulary && len(rows) > 0 && !w.Idle(); firstID += bandRows {
		if progress != nil {
			progress(float64(firstID) / float64(vocabulary))
		}
		for index, head := range heads {
			sizes[index] = max(min(bandRows, head.Weights.Rows-firstID), 0)
			panels[index].Reset(w.kind(head.Weights), sizes[index], head.Weights.Columns)
		}
		const packs = bandRows / tiles.RowStep
		w.For(len(owners)*packs, func(worker *Worker, piece int) {
			index, row := owners[piece/packs], piece%packs*tiles.RowStep
			w.pack(&worker.Stage, panels[index], row, heads[index].Weights, firstID+row, min(tiles.RowStep, sizes[index]-row))
		})
		w.For(Pieces(len(rows), chunk), func(worker *Worker, piece int) {
			tokens := rows[piece*chunk : min((piece+1)*chunk, len(rows))]
			buffer := worker.Floats(len(heads) * chunk * bandRows)
			for index := range heads {
				panels[index].Multiply(&tiles.Product{
					Count: len(tokens), Input: inputs[index], InputRows: tokens,
					Output: buffer[index*chunk*bandRows:], Stride: bandRows,
				})
			}
			logits := worker.lists(len(heads))
			for token := range tokens {
				for index, head := range heads {
					logits[index] = buffer[(index*chunk+token)*bandRows:][:sizes[index]]
					if head.Scale != 1 {
						vector.Scale(logits[index], head.Scale)
					}
				}
				visit(piece*chunk+token, firstID, logits)
			}
		})
	}
}
