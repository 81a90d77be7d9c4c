package blocks

import (
	"math"

	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
)

// Rope is the rotary position embedding. It turns value i of a head with value i + len(Frequencies),
// and leaves any further values alone.
type Rope struct {
	Frequencies []float64       // radians for each position
	Divisors    *compute.Matrix // of the frequencies, where a checkpoint stores its scaling; may be nil
	Magnitude   float64         // multiplies the turned values
}

// load tabulates the angles in scratch, and returns a function that turns one head of a batch's row.
func (r *Rope) load(w *compute.Workspace, batch *Batch) func(head []float32, row int) {
	if r == nil {
		return func([]float32, int) {}
	}
	// Many sequences share their positions; a few tokens of long ones do not.
	entries, entry, position := len(batch.Tokens), func(row int) int { return row }, batch.Position
	if longest := batch.Longest(); longest <= entries {
		entries, entry, position = longest, position, entry
	}
	pairs, divisors := len(r.Frequencies), w.Floats(r.Divisors)
	table := w.Tensor(entries, 2*pairs)
	w.EachRow(entries, func(_ *compute.Worker, index int) {
		for pair, frequency := range r.Frequencies {
			if divisors != nil {
				frequency /= float64(divisors[pair])
			}
			// Models are trained and served with the angle rounded to float32.
			sine, cosine := math.Sincos(float64(float32(position(index)) * float32(frequency)))
			table.Row(index)[pair], table.Row(index)[pairs+pair] = float32(cosine*r.Magnitude), float32(sine*r.Magnitude)
		}
	})
	return func(head []float32, row int) {
		angles := table.Row(entry(row))
		vector.Rotate(head[:pairs], head[pairs:], angles, angles[pairs:])
	}
}
