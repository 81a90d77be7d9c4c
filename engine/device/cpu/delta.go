package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// A state is a row of blocks, each of the kernel's width.
var _ [device.StateStep]struct{} = [vector.DeltaWidth]struct{}{}

// deltaRun is one call of Recur.
type deltaRun struct {
	device.DeltaRule
	queries, keys, values convolver
	bias, rates           []float32
	normalise             func(target, values []float32)
}

func (w *workspace) newDeltaRun(rule device.DeltaRule) *deltaRun {
	return &deltaRun{
		DeltaRule: rule,
		queries:   w.convolver(rule.Queries), keys: w.convolver(rule.Keys), values: w.convolver(rule.Values),
		bias: w.decoded(rule.DecayBias), rates: w.decoded(rule.DecayRate), normalise: w.normaliser(rule.Norm),
	}
}

func (w *workspace) Recur(batch *device.Batch, rule device.DeltaRule) {
	defer w.Release(w.Mark())
	r, heads := w.newDeltaRun(rule), len(rule.KeyHeadOf)
	w.expectWorkerBytes(4 * r.scratchValues())
	w.each(len(batch.Segments)*heads, func(worker *thread, piece int) {
		r.head(worker, segment{batch.Segments[piece/heads], piece / heads}, piece%heads)
	})
}

// deltaChunk tokens are prepared at a time, and then taken through each block of the state's columns.
const deltaChunk = 32

func (r *deltaRun) paddedValueSize() int { return r.StateSize() / r.KeySize }

func (r *deltaRun) scratchValues() int {
	return r.StateSize() + deltaChunk*(4*r.KeySize+r.paddedValueSize())
}

// deltaToken is one token's vectors for one head.
type deltaToken struct {
	query, key, decay, probe []float32 // [KeySize]; probe is key × decay
	value                    []float32 // padded; replaced by the output
	beta                     float32
}

// head runs one value head over a segment, and replaces that head's gates by its gated outputs.
func (r *deltaRun) head(worker *thread, s segment, head int) {
	scratch := worker.scratch(r.scratchValues())
	clear(scratch)
	carve := func(count int) (part []float32) {
		part, scratch = scratch[:count], scratch[count:]
		return part
	}
	state := carve(r.StateSize())
	if s.Earlier > 0 {
		copy(state, rowOf(r.Before[s.number], head))
	}
	var tokens [deltaChunk]deltaToken
	for index := range tokens {
		tokens[index] = deltaToken{
			query: carve(r.KeySize), key: carve(r.KeySize), decay: carve(r.KeySize), probe: carve(r.KeySize),
			value: carve(r.paddedValueSize()),
		}
	}

	for first := 0; first < s.Length; first += deltaChunk {
		chunk := tokens[:min(deltaChunk, s.Length-first)]
		for index := range chunk {
			r.prepare(&chunk[index], s, first+index, head)
		}
		for column := 0; column < r.ValueSize; column += vector.DeltaWidth {
			advance(state[column*r.KeySize:][:vector.DeltaWidth*r.KeySize], chunk, column)
		}
		for index := range chunk {
			output := chunk[index].value[:r.ValueSize]
			r.normalise(output, output)
			Activate(r.Activation, part(rowOf(r.Gates, s.Start+first+index), head, r.ValueSize), output)
		}
	}
	if after := r.After[s.number]; after.Rows > 0 {
		copy(rowOf(after, head), state)
	}
}

func (r *deltaRun) prepare(token *deltaToken, s segment, offset, head int) {
	row, keyChannel := s.Start+offset, r.KeyHeadOf[head]*r.KeySize
	r.queries.apply(token.query, s, offset, keyChannel)
	r.keys.apply(token.key, s, offset, keyChannel)
	r.values.apply(token.value[:r.ValueSize], s, offset, head*r.ValueSize)
	const epsilon = 1e-6
	vector.Scale(token.query, float32(1/math.Sqrt((vector.SumSquares(token.query)+epsilon)*float64(r.KeySize))))
	vector.Scale(token.key, float32(1/math.Sqrt(vector.SumSquares(token.key)+epsilon)))
	beta := rowOf(r.Betas, row)[head]
	token.beta = float32(1/(1+math.Exp(-float64(beta)))) + 0*beta // NaN for an infinity

	channels := r.Decays.Width / len(r.KeyHeadOf)
	decay := token.decay[:channels]
	copy(decay, rowOf(r.Decays, row)[head*channels:])
	vector.AddScaled(decay, r.bias[head*channels:], 1)
	expose(decay)
	if r.LowerBound != 0 {
		vector.Sigmoid(decay, r.rates[head])
		vector.Exponentiate(decay, 0, r.LowerBound)
	} else {
		for index, z := range decay {
			decay[index] = softplus(z)
		}
		vector.Exponentiate(decay, 0, -r.rates[head])
	}
	for filled := channels; filled < r.KeySize; filled *= 2 {
		copy(token.decay[filled:], token.decay[:filled])
	}
	vector.MultiplyScaled(token.probe, token.key, token.decay, 1)
}

// advance takes tokens through one block of a state's columns, and replaces their values by the outputs.
func advance(state []float32, tokens []deltaToken, column int) {
	var lanes vector.DeltaLanes
	for index, probe := range tokens[0].probe {
		vector.AddScaled(lanes.Recalled[:], state[index*vector.DeltaWidth:], probe)
	}
	for index := range tokens {
		token := &tokens[index]
		value := (*[vector.DeltaWidth]float32)(token.value[column:])
		lanes.Correction = *value
		vector.AddScaled(lanes.Correction[:], lanes.Recalled[:], -1)
		vector.Scale(lanes.Correction[:], token.beta)
		vector.DeltaStep(state, token.decay, token.key, token.query, tokens[min(index+1, len(tokens)-1)].probe, &lanes)
		*value = lanes.Output
	}
}
