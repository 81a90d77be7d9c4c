package cpu

import "github.com/moeval/moeval/engine/device"

// assignment is a network with the tokens that it works on.
type assignment struct {
	*device.Gated
	Tokens  []int32   // rows of the input, ascending
	Weights []float32 // one for each token, or nil for 1
	// InputWeights takes the place of Weights where they multiply the inputs.
	InputWeights []float32
	// WeighedRows, if set, are the rows of the input that hold each token's values times its InputWeight.
	WeighedRows []int32
	// Norms, if set, gets the norms of the parts of each token's output before its weight is applied:
	// [tokens, normParts].
	Norms []float32
}

// assignTokens are sorted by expert in one piece of work.
const assignTokens = 1024

// assign turns each token's experts into each expert's tokens, in the order of summing. It is a counting sort.
func (w *workspace) assign(experts device.Experts) []assignment {
	routing, networks := experts.Routing, len(experts.Networks)
	topK, chosenWeights := routing.Weights.Width, floats(routing.Weights)
	tokens := w.Indices(routing.Weights.Rows * topK)
	weights := take[float32](&w.arena, routing.Weights.Rows*topK)
	pieces := device.Pieces(routing.Weights.Rows, assignTokens)
	places := w.Indices(pieces * networks) // [piece][expert]: a count, and then where its next token goes
	assignments := make([]assignment, networks)
	if w.Idle() {
		for expert := range assignments {
			assignments[expert].Gated = &experts.Networks[expert]
		}
		return assignments
	}
	eachChoice := func(visit func(place *int32, choice int)) {
		w.each(pieces, func(_ *thread, piece int) {
			own, first := places[piece*networks:], piece*assignTokens*topK
			for choice := first; choice < min(first+assignTokens*topK, len(tokens)); choice++ {
				visit(&own[routing.Experts[choice]], choice)
			}
		})
	}
	clear(places)
	eachChoice(func(count *int32, _ int) { *count++ })
	var end int32
	for index, expert := range experts.Order {
		start := end
		for at := expert; at < len(places); at += networks {
			places[at], end = end, end+places[at]
		}
		assignments[index] = assignment{
			Gated: &experts.Networks[expert], Tokens: tokens[start:end], Weights: weights[start:end],
		}
		if a := &assignments[index]; experts.WeighsInputs {
			a.Weights, a.InputWeights = nil, a.Weights
		}
	}
	eachChoice(func(place *int32, choice int) {
		tokens[*place], weights[*place] = int32(choice/topK), chosenWeights[choice]
		*place++
	})
	return assignments
}

// outputWeight is what the output for one of its tokens is multiplied by.
func (a *assignment) outputWeight(token int) float32 {
	if a.Weights == nil {
		return 1
	}
	return a.Weights[token]
}

// bytes is the stored size of its network's weights.
func (a *assignment) bytes() (bytes int64) {
	for _, linear := range a.Linears() {
		bytes += linear.Weights.Bytes
	}
	return bytes
}
