package blocks

import (
	"math"
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// Dense is one gated network for all tokens.
type Dense struct {
	device.Gated
	Activation device.Activation
}

// Forward implements Block.
func (d *Dense) Forward(w *device.Workspace, _ *Batch, input device.Tensor) device.Tensor {
	output := zeros(w, input.Rows, input.Width)
	d.add(w, output, input, nil)
	return output
}

// add adds the network's outputs, times a weight for each token if there are any.
func (d *Dense) add(w *device.Workspace, output, input device.Tensor, weights []float32) {
	defer w.Release(w.Mark())
	tokens := w.Indices(input.Rows)
	for token := range tokens {
		tokens[token] = int32(token)
	}
	w.AddGated(output, input, d.Activation, []device.Share{{Gated: &d.Gated, Tokens: tokens, Weights: weights}})
}

func zeros(w *device.Workspace, rows, width int) device.Tensor {
	tensor := w.Tensor(rows, width)
	w.EachRow(rows, func(_ *device.Worker, row int) { clear(tensor.Row(row)) })
	return tensor
}

// Mixture sends each token through the experts that its router chooses.
type Mixture struct {
	Router     Router
	Experts    []device.Gated
	Activation device.Activation

	// Shared, if set, is added for every token, times the sigmoid of SharedGate if there is one.
	Shared     *Dense
	SharedGate device.Linear
	// With Down and Up, the routed experts work in a narrower space, and their sum is normalised there.
	Down, Up   device.Linear
	LatentNorm Norm
	// Tiers is the checkpoint's own tier of each expert, from 1; nil if it has none.
	Tiers []uint8
	// Origins is the checkpoint's number of each expert, if a view has dropped some.
	Origins []int32

	order []int
}

// Forward implements Block.
func (m *Mixture) Forward(w *device.Workspace, batch *Batch, input device.Tensor) device.Tensor {
	output := zeros(w, input.Rows, input.Width)
	defer w.Release(w.Mark())
	routing := m.Router.route(w, batch, input)
	if batch.Routed != nil && !w.Idle() {
		batch.Routed(routing)
	}
	shares := m.shares(w, routing)
	if batch.Weighed != nil {
		defer weigh(w, routing, shares, m.Experts[0].Down.Weights.Rows, m.order, batch.Weighed)()
	}
	if m.Down.Weights == nil {
		w.AddGated(output, input, m.Activation, shares)
	} else {
		latent := zeros(w, input.Rows, m.Down.Weights.Rows)
		w.AddGated(latent, w.Apply(m.Down, input), m.Activation, shares)
		m.LatentNorm.apply(w, latent)
		w.Project(latent, m.Up.Into(output))
	}
	if m.Shared != nil {
		var gates device.Tensor
		if m.SharedGate.Weights != nil {
			gates = w.Apply(m.SharedGate, input)
			w.EachRow(gates.Rows, func(_ *device.Worker, row int) { sigmoid(gates.Row(row), 1) })
		}
		m.Shared.add(w, output, input, gates.Values)
	}
	return output
}

// weigh has the shares note the norms of their outputs, which are of a width. It returns a function that
// shows the whole norms once they have run. order is each share's expert.
func weigh(w *device.Workspace, routing Routing, shares []device.Share, width int, order []int, show func(Routing, device.Tensor)) func() {
	tokens, topK, parts := routing.Weights.Rows, routing.Weights.Width, device.NormParts(width)
	norms, free := w.Tensor(tokens, topK), w.Tensor(tokens*topK, parts).Values
	for index := range shares {
		count := len(shares[index].Tokens) * parts
		shares[index].Norms, free = free[:count], free[count:]
	}
	return func() {
		if w.Idle() {
			return
		}
		for index, share := range shares {
			for row, token := range share.Tokens {
				var squares float64
				for _, part := range share.Norms[row*parts:][:parts] {
					squares += float64(part) * float64(part)
				}
				norms.Row(int(token))[slices.Index(routing.Of(int(token)), int32(order[index]))] = float32(math.Sqrt(squares))
			}
		}
		show(routing, norms)
	}
}

// shares turns each token's experts into each expert's tokens.
func (m *Mixture) shares(w *device.Workspace, routing Routing) []device.Share {
	shares := make([]device.Share, len(m.Experts))
	for expert := range shares {
		shares[expert].Gated = &m.Experts[expert]
	}
	tokens, weights := w.Indices(routing.Weights.Rows*m.Router.TopK), w.Tensor(routing.Weights.Rows, m.Router.TopK).Values
	order := m.summingOrder(w)
	if w.Idle() {
		return shares
	}
	counts := make([]int, len(shares))
	for _, expert := range routing.Experts {
		counts[expert]++
	}
	for expert, count := range counts {
		shares[expert].Tokens, shares[expert].Weights = tokens[:0], weights[:0]
		tokens, weights = tokens[count:], weights[count:]
	}
	for index, expert := range routing.Experts {
		share := &shares[expert]
		share.Tokens = append(share.Tokens, int32(index/m.Router.TopK))
		share.Weights = append(share.Weights, routing.Weights.Values[index])
	}
	ordered := make([]device.Share, len(shares))
	for index, expert := range order {
		ordered[index] = shares[expert]
	}
	return ordered
}

// summingOrder sorts the experts by their router rows, which pruning and renumbering leave alone.
// Summing by expert number would let a renumbering change the last bit of a sum, and rounding
// activations to 8 bits would grow that into a divergence that is not there.
func (m *Mixture) summingOrder(w *device.Workspace) []int {
	if m.order != nil {
		return m.order
	}
	defer w.Release(w.Mark())
	router := m.Router.Weights
	rows := device.Tensor{Values: w.Floats(router), Rows: router.Rows, Width: router.Columns}
	if w.Idle() {
		return nil
	}
	for expert := range m.Experts {
		m.order = append(m.order, expert)
	}
	slices.SortStableFunc(m.order, func(a, b int) int { return slices.Compare(rows.Row(a), rows.Row(b)) })
	return m.order
}
