package cpu

import "github.com/moeval/moeval/engine/device"

// This file sums the squares of the products' inputs. One worker takes a column through all its tokens in their order,
// so threads and waves do not change a bit of a sum.

// squareColumns are summed in one piece of work.
const squareColumns = 256

func (w *workspace) SumInputs(sums map[*device.Matrix]*device.Squares) { w.squares = sums }

// summand is the inputs of one matrix.
type summand struct {
	sums   []float32
	tokens int
	// row returns a token's values, and what they are multiplied by.
	row func(token int) (values []float32, factor float32)
}

// sumsOf counts some tokens for a matrix, and returns its sums; nil unless so many are wanted of it.
func (w *workspace) sumsOf(matrix *device.Matrix, columns, tokens int) []float32 {
	own := w.squares[matrix]
	if own == nil || len(own.Sums) != columns || w.Idle() {
		return nil
	}
	*own.Tokens += int64(tokens)
	return own.Sums
}

func (w *workspace) sumProjected(input device.Tensor, matrices []*device.Matrix) {
	if w.squares == nil {
		return
	}
	row := func(token int) ([]float32, float32) { return rowOf(input, token), 1 }
	var summands []summand
	for _, matrix := range matrices {
		summands = append(summands, summand{w.sumsOf(matrix, input.Width, input.Rows), input.Rows, row})
	}
	w.sumSquares(summands)
}

// sumHeads takes so many columns from the start of each head's part of the input.
func (w *workspace) sumHeads(input device.Tensor, matrix *device.Matrix, heads, columns int) {
	sums := w.sumsOf(matrix, heads*columns, input.Rows)
	if sums == nil {
		return
	}
	var summands []summand
	for head := range heads {
		row := func(token int) ([]float32, float32) { return rowOf(input, token)[head*input.Width/heads:], 1 }
		summands = append(summands, summand{part(sums, head, columns), input.Rows, row})
	}
	w.sumSquares(summands)
}

// sumGated follows the members' gate and up products.
func (w *workspace) sumGated(input device.Tensor, members []member) {
	if w.squares == nil {
		return
	}
	var summands []summand
	for _, m := range members {
		outer := func(token int) ([]float32, float32) {
			switch {
			case m.WeighedRows != nil:
				return rowOf(input, int(m.WeighedRows[token])), 1
			case m.InputWeights != nil:
				return rowOf(input, int(m.Tokens[token])), m.InputWeights[token]
			}
			return rowOf(input, int(m.Tokens[token])), 1
		}
		inner := func(token int) ([]float32, float32) { return m.hidden.From(token).Floats, 1 }
		tokens := len(m.Tokens)
		summands = append(summands,
			summand{w.sumsOf(m.Gate.Weights, input.Width, tokens), tokens, outer},
			summand{w.sumsOf(m.Up.Weights, input.Width, tokens), tokens, outer},
			summand{w.sumsOf(m.Down.Weights, m.Down.Weights.Columns, tokens), tokens, inner})
	}
	w.sumSquares(summands)
}

func (w *workspace) sumSquares(summands []summand) {
	type columnPiece struct{ summand, first int }
	var pieces []columnPiece
	for index, own := range summands {
		for first := 0; first < len(own.sums); first += squareColumns {
			pieces = append(pieces, columnPiece{index, first})
		}
	}
	w.each(len(pieces), func(_ *thread, index int) {
		own, first := summands[pieces[index].summand], pieces[index].first
		sums := own.sums[first:min(first+squareColumns, len(own.sums))]
		for token := range own.tokens {
			values, factor := own.row(token)
			for column, value := range values[first:][:len(sums)] {
				value *= factor
				// The conversion forbids a fused multiply-add, which only some processors would use.
				sums[column] += float32(value * value)
			}
		}
	})
}
