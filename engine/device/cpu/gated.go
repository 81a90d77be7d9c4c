package cpu

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/tiles"
	"github.com/moeval/moeval/kernels/vector"
)

// normParts is the number of parts in which outputs of a width are computed.
func normParts(width int) int { return device.Pieces(width, pieceRows) }

const (
	// A group of networks holds this many token rows, or the whole input's if that is more. Its
	// hidden activations then stay in the last-level cache.
	groupRows = 4096
	// groupBytes bounds a group's weights, and with that how far reading runs ahead.
	groupBytes = 128 << 20
)

// gatedRun is one call of addAssigned.
type gatedRun struct {
	*workspace
	activation device.Activation
	inputs     inputs
	output     device.Tensor
}

// member is an assignment within a group: its hidden activations, and its biases if it has any.
type member struct {
	assignment
	hidden         tiles.Input
	gate, up, down []float32
}

func (w *workspace) AddGated(
	sums, input device.Tensor, network *device.Gated, activation device.Activation, weights device.Tensor,
) {
	defer w.Release(w.Mark())
	tokens := w.Indices(input.Rows)
	for token := range tokens {
		tokens[token] = int32(token)
	}
	w.addAssigned(sums, input, activation, []assignment{{Gated: network, Tokens: tokens, Weights: floats(weights)}})
}

func (w *workspace) AddExperts(sums, input device.Tensor, experts device.Experts) {
	defer w.Release(w.Mark())
	assignments, parts := w.assign(experts), normParts(sums.Width)
	if experts.WeighsInputs && slices.ContainsFunc(experts.Networks, roundsInput) {
		input = w.weighInputs(input, assignments, experts.Routing.Weights.Width)
	}
	if experts.Norms.Rows == 0 {
		w.addAssigned(sums, input, experts.Activation, assignments)
		return
	}
	free := take[float32](&w.arena, experts.Norms.Rows*experts.Norms.Width*parts)
	for index := range assignments {
		count := len(assignments[index].Tokens) * parts
		assignments[index].Norms, free = free[:count], free[count:]
	}
	w.addAssigned(sums, input, experts.Activation, assignments)
	w.each(len(assignments), func(_ *thread, index int) {
		a := &assignments[index]
		for row, token := range a.Tokens {
			var squares float64
			for _, norm := range part(a.Norms, row, parts) {
				squares += float64(norm) * float64(norm)
			}
			norm := float32(math.Sqrt(squares))
			if a.InputWeights != nil && a.InputWeights[row] != 0 {
				norm /= a.InputWeights[row] // so that its product with the weight is the output's norm
			}
			// A router's table may name an expert twice.
			for slot, expert := range experts.Routing.Of(int(token)) {
				if expert == int32(experts.Order[index]) {
					rowOf(experts.Norms, int(token))[slot] = norm
				}
			}
		}
	})
}

// addAssigned adds each network's weighted outputs to its tokens' rows of output. A token's terms are
// added in the order of assignments, whatever the threads. All networks have the same shape.
//
// Each network is unpacked once, for all its tokens. Networks are taken in groups, and one pool of
// pieces holds a group's Down products and the next group's Gate and Up products.
func (w *workspace) addAssigned(output, values device.Tensor, activation device.Activation, assignments []assignment) {
	defer w.Release(w.Mark())
	var first, second []*device.Matrix
	for _, a := range assignments {
		first = append(first, a.Up.Weights)
		if a.Gate.Weights != nil {
			first = append(first, a.Gate.Weights)
		}
		second = append(second, a.Down.Weights)
	}
	run := gatedRun{w, activation, w.inputs(values, first...), output}
	w.expectWorkerBytes(4 * chunkTokens * pieceRows)

	capacity, width := values.Rows, first[0].Rows
	buffers := make([]tiles.Input, min(len(assignments), 2))
	if len(assignments) > 1 {
		capacity = min(max(capacity, groupRows), len(assignments)*values.Rows)
	}
	for _, a := range assignments {
		capacity = max(capacity, len(a.Tokens))
	}
	needed := w.formsFor(second)
	for _, down := range second {
		needed.floats = needed.floats || down.Input.Rounds() || w.squares != nil
	}
	for index := range buffers {
		buffers[index] = w.newInput(capacity, width, needed)
	}
	if w.Idle() {
		return
	}

	groups := append(inGroups(assignments, capacity), nil)
	w.Prefetch(weightsOf(groups[0])...)
	var previous []member
	for index, group := range groups {
		if index+1 < len(groups) {
			w.Prefetch(weightsOf(groups[index+1])...)
		}
		current := run.members(group, buffers[index%len(buffers)])
		run.step(previous, current)
		w.sumGated(values, current)
		run.roundHidden(current)
		previous = current
	}
}

// inGroups drops the assignments with no tokens and cuts the rest into groups.
func inGroups(assignments []assignment, capacity int) (groups [][]assignment) {
	var rows int
	var bytes int64
	for _, a := range assignments {
		if len(a.Tokens) == 0 {
			continue
		}
		if len(groups) == 0 || rows+len(a.Tokens) > capacity || bytes >= groupBytes {
			groups, rows, bytes = append(groups, nil), 0, 0
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], a)
		rows += len(a.Tokens)
		bytes += a.bytes()
	}
	return groups
}

func weightsOf(group []assignment) (matrices []*device.Matrix) {
	for _, a := range group {
		for _, linear := range a.Linears() {
			if linear.Weights.Role == device.Expert { // the others were asked for with their layer
				matrices = append(matrices, linear.Weights)
			}
		}
	}
	return matrices
}

func (r *gatedRun) members(group []assignment, hidden tiles.Input) (members []member) {
	bias := func(linear device.Linear) []float32 {
		if linear.Bias == nil {
			return nil
		}
		values := make([]float32, linear.Bias.Columns)
		r.readRows(r.workers[0], linear.Bias, 0, values)
		return values
	}
	for _, a := range group {
		members = append(members, member{a, hidden, bias(a.Gate), bias(a.Up), bias(a.Down)})
		hidden = hidden.From(len(a.Tokens))
	}
	return members
}

// step finishes one group and starts the next. The down products go first, since each of their pieces unpacks weights
// of the whole group and should be large.
func (r *gatedRun) step(finishing, starting []member) {
	hidden, rows := r.output.Width, r.output.Rows
	products := make([]product, 1, 1+len(starting)) // the first is the down products, if there are any
	if len(finishing) > 0 {
		choices := 0
		for index := range finishing {
			choices += len(finishing[index].Tokens)
		}
		// Its tokens are the output's rows, of which each member has only a share.
		density := float64(choices) / float64(rows)
		products[0] = product{
			rowPieces: device.Pieces(hidden, pieceRows), tokens: rows,
			cost:  density * float64(finishing[0].Down.Weights.Columns),
			least: int(float64(leastPieceTokens*len(finishing)) / density),
		}
	}
	for index := range starting {
		up := starting[index].Up.Weights
		products = append(products, product{
			rowPieces: device.Pieces(up.Rows, tiles.RowStep), tokens: len(starting[index].Tokens),
			cost: float64(up.Columns), least: leastPieceTokens,
		})
	}
	r.eachPiece(products, func(worker *thread, p piece) {
		if p.product == 0 {
			r.down(worker, finishing, p.rowPiece*pieceRows, p.first, p.end)
		} else {
			r.gateAndUp(worker, &starting[p.product-1], p.rowPiece*tiles.RowStep, p.first, p.end)
		}
	})
}

// gateAndUp computes up to tiles.RowStep hidden values for the member's tokens first to end.
func (r *gatedRun) gateAndUp(worker *thread, m *member, firstRow, first, end int) {
	gate, up := m.Gate.Weights, m.Up.Weights
	rows := min(tiles.RowStep, up.Rows-firstRow)
	// In one panel, the two take a single pass over the input.
	fused := gate != nil && r.kind(gate) == r.kind(up) && gate.Input == up.Input && r.packed[gate] == nil
	var panels [2]tiles.Panel
	if fused {
		worker.Panels[0].Reset(r.kind(gate), tiles.RowStep+rows, gate.Columns)
		r.pack(&worker.Stage, &worker.Panels[0], 0, gate, firstRow, rows)
		r.pack(&worker.Stage, &worker.Panels[0], tiles.RowStep, up, firstRow, rows)
		panels[0] = worker.Panels[0]
	} else {
		if gate != nil {
			panels[0] = r.panel(&worker.Stage, &worker.Panels[0], gate, firstRow, rows)
		}
		panels[1] = r.panel(&worker.Stage, &worker.Panels[1], up, firstRow, rows)
	}

	products, downKind := worker.scratch(chunkTokens*pieceRows), r.kind(m.Down.Weights)
	if m.Down.Weights.Input.Rounds() {
		downKind = tiles.Kind{} // until roundHidden
	}
	for ; first < end; first += chunkTokens {
		tokens := m.Tokens[first:min(first+chunkTokens, end)]
		product := tiles.Product{Count: len(tokens), InputRows: tokens, Output: products, Stride: pieceRows}
		if m.WeighedRows != nil {
			product.InputRows = m.WeighedRows[first:][:len(tokens)]
		} else if m.InputWeights != nil {
			product.Factors = m.InputWeights[first:]
		}
		if gate != nil {
			product.Input = r.inputs[gate.Input]
			panels[0].Multiply(&product)
		}
		if !fused {
			product.Input, product.Output = r.inputs[up.Input], products[tiles.RowStep:]
			panels[1].Multiply(&product)
		}
		for token := range tokens {
			gates, values := products[token*pieceRows:][:rows], products[token*pieceRows+tiles.RowStep:][:rows]
			addBias(gates, m.gate, firstRow, 1)
			addBias(values, m.up, firstRow, 1)
			Activate(r.activation, gates, values)
			if r.squares != nil {
				m.hidden.Set(tiles.Kind{}, first+token, firstRow, gates)
			}
			m.hidden.Set(downKind, first+token, firstRow, gates)
		}
	}
}

// down adds up to pieceRows outputs of every member to the rows firstToken to endToken. No other piece
// touches those values, so they need no lock and get their terms in order.
func (r *gatedRun) down(worker *thread, members []member, firstRow, firstToken, endToken int) {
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
			Output: floats(r.output)[firstRow:], Stride: r.output.Width, OutputRows: m.Tokens[first:end],
		}
		if m.Weights != nil {
			product.Factors = m.Weights[first:end]
		}
		panel.Multiply(&product)
		for token := first; token < end && m.down != nil; token++ {
			addBias(rowOf(r.output, int(m.Tokens[token]))[firstRow:][:rows], m.down, firstRow, m.outputWeight(token))
		}
	}
}

// downWithNorms is down for one member's tokens first to end, by way of scratch.
func (r *gatedRun) downWithNorms(worker *thread, panel *tiles.Panel, m *member, firstRow, first, end int) {
	rows, products := min(pieceRows, r.output.Width-firstRow), worker.scratch(chunkTokens*pieceRows)
	for ; first < end; first += chunkTokens {
		count := min(chunkTokens, end-first)
		panel.Multiply(&tiles.Product{Count: count, Input: m.hidden.From(first), Output: products, Stride: pieceRows})
		for index := range count {
			token, values := first+index, products[index*pieceRows:][:rows]
			addBias(values, m.down, firstRow, 1)
			m.Norms[token*normParts(r.output.Width)+firstRow/pieceRows] = float32(math.Sqrt(vector.SumSquares(values)))
			sums := rowOf(r.output, int(m.Tokens[token]))[firstRow:][:rows]
			vector.AddScaled(sums, values, m.outputWeight(token))
		}
	}
}

func addBias(values, bias []float32, first int, factor float32) {
	if bias != nil {
		vector.AddScaled(values, bias[first:], factor)
	}
}
