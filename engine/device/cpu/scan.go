package cpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// scanRun is one call of Scan. A state-space step is a delta rule's that recalls nothing, so it has the same kernel.
type scanRun struct {
	device.StateSpace
	stepBias, rates, skips []float32
}

func (w *workspace) Scan(batch *device.Batch, space device.StateSpace) {
	defer w.Release(w.Mark())
	r := &scanRun{space, w.decoded(space.StepBias), w.decoded(space.Rates), w.decoded(space.Skips)}
	w.expectWorkerBytes(4 * (r.StateSize() + r.KeySize))
	w.each(len(batch.Segments)*r.Heads, func(worker *thread, piece int) {
		r.head(worker, segment{batch.Segments[piece/r.Heads], piece / r.Heads}, piece%r.Heads)
	})
}

// head runs one head over a segment, and replaces that head's gates by its gated outputs.
func (r *scanRun) head(worker *thread, s segment, head int) {
	scratch := worker.scratch(r.StateSize() + r.KeySize)
	state, decays := scratch[:r.StateSize()], scratch[r.StateSize():]
	clear(state)
	if s.Earlier > 0 {
		copy(state, rowOf(r.Before[s.number], head))
	}
	keysAt := r.Heads*r.ValueSize + head/(r.Heads/r.Groups)*r.KeySize
	queriesAt := keysAt + r.Groups*r.KeySize
	var lanes vector.DeltaLanes
	for row := s.Start; row < s.Start+s.Length; row++ {
		z := rowOf(r.Steps, row)[head] + r.stepBias[head]
		step := min(max(softplus(z), r.LeastStep), r.MostStep) + 0*z // NaN for an infinity
		decays[0] = float32(math.Exp(float64(-r.rates[head] * step)))
		for filled := 1; filled < len(decays); filled *= 2 {
			copy(decays[filled:], decays[:filled])
		}

		inputs, gates := rowOf(r.Inputs, row), part(rowOf(r.Gates, row), head, r.ValueSize)
		keys, queries := inputs[keysAt:], inputs[queriesAt:]
		for column := 0; column < r.ValueSize; column += vector.DeltaWidth {
			values := inputs[head*r.ValueSize+column:][:min(vector.DeltaWidth, r.ValueSize-column)]
			clear(lanes.Correction[:])
			vector.AddScaled(lanes.Correction[:len(values)], values, step)
			vector.DeltaStep(state[column*r.KeySize:], decays, keys, queries, queries, &lanes)
			vector.AddScaled(lanes.Output[:len(values)], values, r.skips[head])
			vector.GateSiLU(gates[column:][:len(values)], lanes.Output[:])
		}
	}
	if after := r.After[s.number]; after.Rows > 0 {
		copy(rowOf(after, head), state)
	}
}
