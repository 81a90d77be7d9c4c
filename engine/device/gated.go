package device

import (
	"math"
	"slices"

	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// Gated is a gated feed-forward network: Down(activation(Gate x, Up x)).
type Gated struct {
	Gate, Up, Down Linear
}

// Activation replaces each gate by its combination with the value beside it. It may change the values.
type Activation func(gates, values []float32)

// Share is the tokens that one network works on.
type Share struct {
	*Gated
	Tokens  []int32   // rows of the input, ascending
	Weights []float32 // one for each token, or nil for 1
	// Norms, if set, gets the norms of the parts of each token's output before its weight is applied:
	// [tokens, NormParts]. It needs Weights.
	Norms []float32
}

// NormParts is the number of parts in which outputs of a width are computed.
func NormParts(width int) int { return Pieces(width, pieceRows) }

const (
	// A group of networks holds this many token rows, or the whole input's if that is more. Its
	// hidden activations then stay in the last-level cache.
	groupRows = 4096
	// groupBytes bounds a group's weights, and with that how far reading runs ahead.
	groupBytes = 128 << 20
)

// gatedRun is one call of AddGated.
type gatedRun struct {
	*Workspace
	activation Activation
	input      tiles.Input
	output     Tensor
}

// member is a share within a group: its hidden activations, and its biases if it has any.
type member struct {
	Share
	hidden         tiles.Input
	gate, up, down []float32
}

// AddGated adds each share's weighted outputs to its tokens' rows of output. A token's terms are
// added in the order of shares, whatever the threads. All networks have the same shape.
//
// Each network is unpacked once, for all its tokens. Networks are taken in groups, and one pool of
// pieces holds a group's Down products and the next group's Gate and Up products.
func (w *Workspace) AddGated(output, values Tensor, activation Activation, shares []Share) {
	defer w.Release(w.Mark())
	var first, second []*Matrix
	for _, share := range shares {
		first, second = append(first, share.Gate.Weights, share.Up.Weights), append(second, share.Down.Weights)
	}
	run := gatedRun{w, activation, w.input(values, first...), output}
	w.ExpectWorkerBytes(4 * chunkTokens * pieceRows)

	capacity, width := values.Rows, first[0].Rows
	buffers := make([]tiles.Input, min(len(shares), 2))
	if len(shares) > 1 {
		capacity = min(max(capacity, groupRows), len(shares)*values.Rows)
	}
	float, integer := w.forms(second)
	for index := range buffers {
		buffers[index].Stride = width
		if float {
			buffers[index].Floats = w.Tensor(capacity, width).Values
		}
		if integer {
			buffers[index].Records = take[tiles.Record](&w.arena, capacity*width/tiles.RecordValues, false)
		}
	}
	if w.Idle() {
		return
	}

	groups := append(groupShares(shares, capacity), nil)
	w.Prefetch(weightsOf(groups[0])...)
	var previous []member
	for index, group := range groups {
		if index+1 < len(groups) {
			w.Prefetch(weightsOf(groups[index+1])...)
		}
		current := run.members(group, buffers[index%len(buffers)])
		run.step(previous, current)
		previous = current
	}
}

// groupShares drops the shares with no tokens and cuts the rest into groups.
func groupShares(shares []Share, capacity int) (groups [][]Share) {
	var rows int
	var bytes int64
	for _, share := range shares {
		if len(share.Tokens) == 0 {
			continue
		}
		if len(groups) == 0 || rows+len(share.Tokens) > capacity || bytes >= groupBytes {
			groups, rows, bytes = append(groups, nil), 0, 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], share)
		rows, bytes = rows+len(share.Tokens), bytes+share.Gate.Weights.Bytes+share.Up.Weights.Bytes+share.Down.Weights.Bytes
	}
	return groups
}

func weightsOf(group []Share) (matrices []*Matrix) {
	for _, share := range group {
		if share.Gate.Weights.Role == Expert { // the others were asked for with their layer
			matrices = append(matrices, share.Gate.Weights, share.Up.Weights, share.Down.Weights)
		}
	}
	return matrices
}

func (r *gatedRun) members(group []Share, hidden tiles.Input) (members []member) {
	bias := func(linear Linear) []float32 {
		if linear.Bias == nil {
			return nil
		}
		values := make([]float32, linear.Bias.Columns)
		r.ReadRows(r.workers[0], linear.Bias, 0, values)
		return values
	}
	for _, share := range group {
		members = append(members, member{share, hidden, bias(share.Gate), bias(share.Up), bias(share.Down)})
		hidden = hidden.From(len(share.Tokens))
	}
	return members
}

// step finishes one group and starts the next. The long pieces go first, so that the short ones
// even out the workers.
func (r *gatedRun) step(finishing, starting []member) {
	var downPieces, downParts, upPieces, upParts int
	if len(finishing) > 0 {
		downPieces = Pieces(r.output.Width, pieceRows)
		downParts = r.tokenParts(downPieces, len(finishing[0].Tokens))
	}
	if len(starting) > 0 {
		upPieces = Pieces(starting[0].Gate.Weights.Rows, tiles.RowStep)
		upParts = r.tokenParts(upPieces*len(starting), len(starting[0].Tokens))
	}
	r.For(downPieces*downParts+len(starting)*upPieces*upParts, func(worker *Worker, piece int) {
		if piece < downPieces*downParts {
			part := piece % downParts
			r.down(worker, finishing, piece/downParts*pieceRows, r.output.Rows*part/downParts, r.output.Rows*(part+1)/downParts)
			return
		}
		piece -= downPieces * downParts
		m, part := &starting[piece/upParts/upPieces], piece%upParts
		r.gateAndUp(worker, m, piece/upParts%upPieces*tiles.RowStep, len(m.Tokens)*part/upParts, len(m.Tokens)*(part+1)/upParts)
	})
}

// gateAndUp computes up to tiles.RowStep hidden values for the member's tokens first to end.
func (r *gatedRun) gateAndUp(worker *Worker, m *member, firstRow, first, end int) {
	gate, up := m.Gate.Weights, m.Up.Weights
	rows := min(tiles.RowStep, gate.Rows-firstRow)
	// In one panel, the two take a single pass over the input.
	fused := r.kind(gate) == r.kind(up) && r.packed[gate] == nil
	var panels [2]tiles.Panel
	if fused {
		worker.Panels[0].Reset(r.kind(gate), tiles.RowStep+rows, gate.Columns)
		r.pack(&worker.Stage, &worker.Panels[0], 0, gate, firstRow, rows)
		r.pack(&worker.Stage, &worker.Panels[0], tiles.RowStep, up, firstRow, rows)
		panels[0] = worker.Panels[0]
	} else {
		panels[0] = r.panel(&worker.Stage, &worker.Panels[0], gate, firstRow, rows)
		panels[1] = r.panel(&worker.Stage, &worker.Panels[1], up, firstRow, rows)
	}

	products, integer := worker.Floats(chunkTokens*pieceRows), r.kind(m.Down.Weights).Integer()
	for ; first < end; first += chunkTokens {
		tokens := m.Tokens[first:min(first+chunkTokens, end)]
		product := tiles.Product{Count: len(tokens), Input: r.input, InputRows: tokens, Output: products, Stride: pieceRows}
		panels[0].Multiply(&product)
		if !fused {
			product.Output = products[tiles.RowStep:]
			panels[1].Multiply(&product)
		}
		for token := range tokens {
			gates, values := products[token*pieceRows:][:rows], products[token*pieceRows+tiles.RowStep:][:rows]
			addBias(gates, m.gate, firstRow, 1)
			addBias(values, m.up, firstRow, 1)
			r.activation(gates, values)
			if at := (first+token)*m.hidden.Stride + firstRow; integer {
				tiles.Quantize(m.hidden.Records[at/tiles.RecordValues:][:rows/tiles.RecordValues], gates)
			} else {
				copy(m.hidden.Floats[at:], gates)
			}
		}
	}
}

// down adds up to pieceRows outputs of every member to the rows firstToken to endToken. No other piece
// touches those values, so they need no lock and get their terms in order.
func (r *gatedRun) down(worker *Worker, members []member, firstRow, firstToken, endToken int) {
	rows := min(pieceRows, r.output.Width-firstRow)
	for index := range members {
		m := &members[index]
		first, _ := slices.BinarySearch(m.Tokens, int32(firstToken))
		end, _ := slices.BinarySearch(m.Tokens, int32(endToken))
		if first == end {
			continue
		}
		panel := r.panel(&worker.Stage, &worker.Panels[0], m.Down.Weights, firstRow, rows)
		if m.Norms != nil {
			r.downWithNorms(worker, &panel, m, firstRow, first, end)
			continue
		}
		product := tiles.Product{
			Count: end - first, Input: m.hidden.From(first), Accumulate: true,
			Output: r.output.Values[firstRow:], Stride: r.output.Width, OutputRows: m.Tokens[first:end],
		}
		if m.Weights != nil {
			product.Factors = m.Weights[first:end]
		}
		panel.Multiply(&product)
		for token := first; token < end && m.down != nil; token++ {
			factor := float32(1)
			if m.Weights != nil {
				factor = m.Weights[token]
			}
			addBias(r.output.Row(int(m.Tokens[token]))[firstRow:][:rows], m.down, firstRow, factor)
		}
	}
}

// downWithNorms is down for one member's tokens first to end, by way of scratch.
func (r *gatedRun) downWithNorms(worker *Worker, panel *tiles.Panel, m *member, firstRow, first, end int) {
	rows, products := min(pieceRows, r.output.Width-firstRow), worker.Floats(chunkTokens*pieceRows)
	for ; first < end; first += chunkTokens {
		count := min(chunkTokens, end-first)
		panel.Multiply(&tiles.Product{Count: count, Input: m.hidden.From(first), Output: products, Stride: pieceRows})
		for index := range count {
			token, values := first+index, products[index*pieceRows:][:rows]
			addBias(values, m.down, firstRow, 1)
			m.Norms[token*NormParts(r.output.Width)+firstRow/pieceRows] = float32(math.Sqrt(vector.SumSquares(values)))
			vector.AddScaled(r.output.Row(int(m.Tokens[token]))[firstRow:][:rows], values, m.Weights[token])
		}
	}
}

func addBias(values, bias []float32, first int, factor float32) {
	if bias != nil {
		vector.AddScaled(values, bias[first:], factor)
	}
}
