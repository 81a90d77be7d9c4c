package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// DeltaNet is linear attention by the gated delta rule. Each value head has a state S of
// [KeySize, ValueSize], which every token decays, corrects and reads:
//
//	S = diag(decay) S;  S += key ⊗ beta (value - keyᵀS);  output = queryᵀS
//
// Gated DeltaNet (GDN) has one decay for each head, and Kimi Delta Attention (KDA) one for each key channel.
type DeltaNet struct {
	KeySize, ValueSize int
	KeyHeadOf          []int // for each value head

	Query, Key, Value Convolved
	Beta              device.Linear // [value heads, hidden]

	// Decay gives z; the log of the decay is -Rate × softplus(z + Bias), or with a LowerBound,
	// LowerBound × sigmoid(Rate × (z + Bias)). Rate has a value for each head.
	Decay                Chain
	DecayBias, DecayRate *device.Matrix
	LowerBound           float32

	// Each head's output is normalised, and multiplied by the activation of its Gate.
	Gate       Chain
	Activation device.Activation
	Norm       Norm
	Output     device.Linear
}

// Convolved is a projection followed by a convolution and SiLU.
type Convolved struct {
	device.Linear
	Convolution
}

// Chain is linear maps that are applied in turn.
type Chain []device.Linear

func (c Chain) width() int { return c[len(c)-1].Weights.Rows }

// finish applies the maps after the first to its output.
func (c Chain) finish(w *device.Workspace, values device.Tensor) device.Tensor {
	for _, linear := range c[1:] {
		values = w.Apply(linear, values)
	}
	return values
}

// Kind implements Mixer.
func (d *DeltaNet) Kind() string {
	if d.Decay.width() > len(d.KeyHeadOf) {
		return "KDA"
	}
	return "GDN"
}

// deltaRun is one pass's inputs to the recurrence.
type deltaRun struct {
	*DeltaNet
	queries, keys, values convolver
	betas, decays, gates  device.Tensor
	bias, rates           []float32
	normalise             func(target, values []float32)
}

// Forward implements Block.
func (d *DeltaNet) Forward(w *device.Workspace, batch *Batch, input device.Tensor) device.Tensor {
	defer w.Release(w.Mark())
	projected := w.ApplyAll(input, d.Query.Linear, d.Key.Linear, d.Value.Linear, d.Beta, d.Decay[0], d.Gate[0])
	run := deltaRun{
		DeltaNet: d,
		queries:  d.Query.load(w, batch, projected[0]), keys: d.Key.load(w, batch, projected[1]), values: d.Value.load(w, batch, projected[2]),
		betas: projected[3], decays: d.Decay.finish(w, projected[4]), gates: d.Gate.finish(w, projected[5]),
		bias: w.Floats(d.DecayBias), rates: w.Floats(d.DecayRate), normalise: d.Norm.load(w),
	}
	heads := len(d.KeyHeadOf)
	for _, segment := range batch.Segments {
		if segment.Next != nil {
			segment.Next.room(w, d, heads, d.stateValues())
		}
	}
	w.ExpectWorkerBytes(4 * d.scratchValues())
	w.For(len(batch.Segments)*heads, func(worker *device.Worker, piece int) {
		run.head(worker, batch.Segments[piece/heads], piece%heads)
	})
	w.Project(run.gates, d.Output.Into(input))
	return input
}

// deltaChunk tokens are prepared at a time, and then taken through each block of the state's columns.
const deltaChunk = 32

func (d *DeltaNet) paddedValueSize() int {
	return device.Pieces(d.ValueSize, vector.DeltaWidth) * vector.DeltaWidth
}

func (d *DeltaNet) stateValues() int { return d.KeySize * d.paddedValueSize() }

func (d *DeltaNet) scratchValues() int {
	return d.stateValues() + deltaChunk*(4*d.KeySize+d.paddedValueSize())
}

// deltaToken is one token's vectors for one head.
type deltaToken struct {
	query, key, decay, probe []float32 // [KeySize]; probe is key × decay
	value                    []float32 // padded; replaced by the output
	beta                     float32
}

// head runs one value head over a segment, and replaces that head's gates by its gated outputs.
func (r *deltaRun) head(worker *device.Worker, segment Segment, head int) {
	scratch := worker.Floats(r.scratchValues())
	clear(scratch)
	carve := func(count int) (part []float32) {
		part, scratch = scratch[:count], scratch[count:]
		return part
	}
	state := carve(r.stateValues())
	if segment.Past != nil {
		copy(state, segment.Past.saved[r.DeltaNet].Row(head))
	}
	var tokens [deltaChunk]deltaToken
	for index := range tokens {
		tokens[index] = deltaToken{carve(r.KeySize), carve(r.KeySize), carve(r.KeySize), carve(r.KeySize), carve(r.paddedValueSize()), 0}
	}

	for first := 0; first < segment.Length; first += deltaChunk {
		chunk := tokens[:min(deltaChunk, segment.Length-first)]
		for index := range chunk {
			r.prepare(&chunk[index], segment, first+index, head)
		}
		for column := 0; column < r.ValueSize; column += vector.DeltaWidth {
			advance(state[column*r.KeySize:][:vector.DeltaWidth*r.KeySize], chunk, column)
		}
		for index := range chunk {
			output := chunk[index].value[:r.ValueSize]
			r.normalise(output, output)
			r.Activation(r.gates.Row(segment.Start + first + index)[head*r.ValueSize:][:r.ValueSize], output)
		}
	}
	if segment.Next != nil {
		copy(segment.Next.saved[r.DeltaNet].Row(head), state)
	}
}

func (r *deltaRun) prepare(token *deltaToken, segment Segment, offset, head int) {
	row, keyChannel := segment.Start+offset, r.KeyHeadOf[head]*r.KeySize
	r.queries.apply(token.query, segment, offset, keyChannel)
	r.keys.apply(token.key, segment, offset, keyChannel)
	r.values.apply(token.value[:r.ValueSize], segment, offset, head*r.ValueSize)
	const epsilon = 1e-6
	vector.Scale(token.query, float32(1/math.Sqrt((vector.SumSquares(token.query)+epsilon)*float64(r.KeySize))))
	vector.Scale(token.key, float32(1/math.Sqrt(vector.SumSquares(token.key)+epsilon)))
	beta := r.betas.Row(row)[head]
	token.beta = float32(1/(1+math.Exp(-float64(beta)))) + 0*beta // NaN for an infinity

	channels := r.decays.Width / len(r.KeyHeadOf)
	decay := token.decay[:channels]
	copy(decay, r.decays.Row(row)[head*channels:])
	vector.AddScaled(decay, r.bias[head*channels:], 1)
	if expose(decay); r.LowerBound != 0 {
		vector.Sigmoid(decay, r.rates[head])
		vector.Exponentiate(decay, 0, r.LowerBound)
	} else {
		for index, z := range decay {
			decay[index] = max(z, 0) + float32(math.Log1p(math.Exp(-math.Abs(float64(z)))))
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
