//go:build gpu

package gpu

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/engine/device/gpu/vulkan"
)

const (
	// A group of networks holds so many rows, or the whole input's if that is more.
	networkGroupRows = 4096
	// choiceWords describe a row of a group: see combine.comp.
	choiceWords = 3
)

// networkGroup is networks that are multiplied in one dispatch, and their rows.
type networkGroup struct {
	networks []*device.Gated
	runs     []int   // each network's number of rows
	choices  []int32 // for each row, its token × slots + its slot; nil while idle
	rows     int
}

// linears returns one of the maps of each network.
func (g *networkGroup) linears(of func(*device.Gated) device.Linear) []device.Linear {
	linears := make([]device.Linear, len(g.networks))
	for index, network := range g.networks {
		linears[index] = of(network)
	}
	return linears
}

// suitCard reports whether the card can multiply some networks together.
func suitCard(networks ...device.Gated) bool {
	alike := func(a, b device.Linear) bool { return (a.Bias == nil) == (b.Bias == nil) }
	return !slices.ContainsFunc(networks, func(network device.Gated) bool {
		linears := network.Linears()
		return slices.ContainsFunc(weightsOf(linears), roundsInput) ||
			!slices.EqualFunc(linears, networks[0].Linears(), alike)
	})
}

func (w *workspace) AddGated(
	sums, input device.Tensor, network *device.Gated, activation device.Activation, weights device.Tensor,
) {
	if !suitCard(*network) {
		defer w.fallBack("AddGated", &sums, &input, &weights)()
		w.host.AddGated(sums, input, network, activation, weights)
		return
	}
	defer w.Release(w.Mark())
	// It is one expert, which every token has chosen.
	routing := device.Routing{Experts: w.Indices(input.Rows), Weights: weights}
	clear(routing.Experts)
	w.addNetworks(sums, input, device.Experts{
		Networks: []device.Gated{*network}, Activation: activation, Routing: routing, Order: []int{0},
	}, 1)
}

func (w *workspace) AddExperts(sums, input device.Tensor, experts device.Experts) {
	if !suitCard(experts.Networks...) {
		defer w.fallBack("AddExperts", &sums, &input, &experts)()
		w.host.AddExperts(sums, input, experts)
		return
	}
	w.addNetworks(sums, input, experts, experts.Routing.Weights.Width)
}

// addNetworks is for tokens that have so many choices each. The routing may have no weights.
func (w *workspace) addNetworks(sums, input device.Tensor, experts device.Experts, slots int) {
	if input.Rows == 0 {
		return
	}
	defer w.Release(w.Mark())
	up := experts.Networks[0].Up.Weights
	mostRows := min(max(input.Rows, networkGroupRows), input.Rows*slots)
	mostNetworks := min(max(w.backend.tuning.BandBytes/(4*up.Rows*up.Columns), 1), mostGroups)
	run := networkRun{w, experts, slots, sums, w.inputFor(input, up), w.Indices(input.Rows)}
	groups := w.groupsOf(experts, input.Rows*slots, mostRows, mostNetworks)
	for index := range groups {
		if index == 0 {
			w.prefetchGroup(groups[0])
		}
		if index+1 < len(groups) {
			w.prefetchGroup(groups[index+1])
		}
		run.add(&groups[index])
	}
}

// groupsOf sorts so many choices by their experts, in the order of summing, and cuts them into groups. Experts that
// nobody chose are left out. An idle device has no choices, so it gets full groups that have every expert.
func (w *workspace) groupsOf(experts device.Experts, count, mostRows, mostNetworks int) (groups []networkGroup) {
	sorted := w.Indices(count)
	if w.Idle() {
		for networks := range slices.Chunk(experts.Networks, mostNetworks) {
			group := networkGroup{runs: make([]int, len(networks)), rows: mostRows}
			group.runs[0] = mostRows
			for index := range networks {
				group.networks = append(group.networks, &networks[index])
			}
			groups = append(groups, group)
		}
		return groups
	}
	counts, places, start := make([]int, len(experts.Networks)), make([]int, len(experts.Networks)), 0
	for _, expert := range experts.Routing.Experts[:count] {
		counts[expert]++
	}
	for _, expert := range experts.Order {
		places[expert] = start
		// Only an expert that a table names twice can have more rows than a group.
		for left := counts[expert]; left > 0; left -= mostRows {
			rows, last := min(left, mostRows), len(groups)-1
			if last < 0 || groups[last].rows+rows > mostRows || len(groups[last].networks) == mostNetworks {
				groups = append(groups, networkGroup{})
			}
			group := &groups[len(groups)-1]
			group.networks, group.runs = append(group.networks, &experts.Networks[expert]), append(group.runs, rows)
			group.rows += rows
			start += rows
			group.choices = sorted[start-group.rows : start]
		}
	}
	for choice, expert := range experts.Routing.Experts[:count] {
		sorted[places[expert]] = int32(choice)
		places[expert]++
	}
	return groups
}

func (w *workspace) prefetchGroup(group networkGroup) {
	var matrices []*device.Matrix
	for _, network := range group.networks {
		if network.Up.Weights.Role == device.Expert { // the others were asked for with their layer
			matrices = append(matrices, weightsOf(network.Linears())...)
		}
	}
	w.Prefetch(matrices...)
}

// networkRun is one call of addNetworks.
type networkRun struct {
	w       *workspace
	experts device.Experts
	slots   int
	sums    device.Tensor
	input   operand
	nextRow []int32 // scratch for each token
}

// add adds a group's weighted outputs to the sums.
func (r *networkRun) add(group *networkGroup) {
	w := r.w
	defer w.Release(w.Mark())
	gates := group.linears(func(network *device.Gated) device.Linear { return network.Gate })
	ups := group.linears(func(network *device.Gated) device.Linear { return network.Up })
	downs := group.linears(func(network *device.Gated) device.Linear { return network.Down })
	hidden, outputs := w.Tensor(group.rows, ups[0].Weights.Rows), w.Tensor(group.rows, r.sums.Width)
	from := gather{choices: table(w, group.rows, choiceWords, r.linked(group.choices)), slots: r.slots}
	if r.experts.WeighsInputs {
		from.factors = r.experts.Routing.Weights
	}

	first := product{output: hidden, input: r.input, gather: from, tiles: w.tilesOf(group.runs...)}
	if gates[0].Weights != nil {
		w.sumSquares(r.input.floats, from, group.runs, weightsOf(gates))
		w.apply(first, gates...)
	}
	w.sumSquares(r.input.floats, from, group.runs, weightsOf(ups))
	first.activation = &r.experts.Activation
	w.apply(first, ups...)

	w.sumSquares(hidden, gather{}, group.runs, weightsOf(downs))
	w.apply(product{output: outputs, input: w.inputFor(hidden, downs[0].Weights), tiles: first.tiles}, downs...)
	r.combine(outputs, from.choices)
}

// linked returns the table that leads from each token's first row through its others.
func (r *networkRun) linked(choices []int32) []int32 {
	const choiceWord, isFirstWord, nextWord = 0, 1, 2
	entries := make([]int32, len(choices)*choiceWords)
	for _, choice := range choices {
		r.nextRow[int(choice)/r.slots] = 0
	}
	for row, choice := range slices.Backward(choices) {
		entry, next := entries[row*choiceWords:], &r.nextRow[int(choice)/r.slots]
		entry[choiceWord], entry[isFirstWord], entry[nextWord] = choice, 1, *next
		if *next != 0 {
			entries[int(*next)*choiceWords+isFirstWord] = 0
		}
		*next = int32(row)
	}
	return entries
}

func (r *networkRun) combine(outputs, choices device.Tensor) {
	weights, norms, weighedInputs := r.experts.Routing.Weights, r.experts.Norms, r.experts.WeighsInputs
	rowWork := 16 * vulkan.WorkPerByte * float64(outputs.Width)
	r.w.inPieces(outputs.Rows, rowWork, func(first, rows int) {
		r.w.run(dispatch{
			shader: "combine", groups: [3]int{rows, 1, 1}, work: rowWork * float64(rows),
			tensors: []binding{writes(r.sums), reads(outputs), reads(choices), reads(weights), writes(norms)},
			push: []any{
				first, outputs.Width, r.slots, weights.Rows > 0 && !weighedInputs, weighedInputs, norms.Rows > 0,
			},
		})
	})
}

// experts draws networks with biases, and choices among them in which a token may have one twice.
func (t *trial) experts(count, hidden, width, tokens, topK int) device.Experts {
	experts := device.Experts{Order: t.rand.Perm(count), Norms: t.Tensor(tokens, topK)}
	for range count {
		experts.Networks = append(experts.Networks, device.Gated{
			Gate: t.linear(width, hidden, true), Up: t.linear(width, hidden, true), Down: t.linear(hidden, width, true),
		})
	}
	experts.Routing = device.Routing{Experts: make([]int32, tokens*topK), Weights: t.random(tokens, topK)}
	for choice := range experts.Routing.Experts {
		experts.Routing.Experts[choice] = int32(t.rand.IntN(count))
	}
	return experts
}

var _ = register(inBothForms("AddGated and AddExperts", func(t *trial) {
	sums, input, experts := t.random(11, 19), t.random(11, 19), t.experts(3, 19, 21, 11, 2)
	t.AddExperts(sums, input, experts)
	t.keep(sums, experts.Norms)
	t.AddGated(sums, input, &experts.Networks[0], device.Activation{Kind: device.GeGLU}, device.Tensor{})
	t.keep(sums)
})...)
