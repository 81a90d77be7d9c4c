package blocks

import (
	"math"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

// Rope is the rotary position embedding. It turns value i of a head with value i + len(Frequencies),
// and leaves any further values alone.
type Rope struct {
	Frequencies []float64      // radians for each position
	Divisors    *device.Matrix // of the frequencies, where a checkpoint stores its scaling; may be nil
	Magnitude   float64        // multiplies the turned values
	Settings    []string       // from which the Frequencies come, for the user: "rope_theta 10000"
}

// load tabulates the angles in scratch, and returns a function that turns one head of a batch's row.
func (r *Rope) load(w *device.Workspace, batch *Batch) func(head []float32, row int) {
	if r == nil {
		return func([]float32, int) {}
	}
	// Many sequences share their positions; a few tokens of long ones do not.
	entries, entry, position := len(batch.Tokens), func(row int) int { return row }, batch.Position
	if longest := batch.Longest(); longest <= entries {
		entries, entry, position = longest, position, entry
	}
	table, angles := w.Tensor(entries, 2*len(r.Frequencies)), r.angles(w)
	w.EachRow(entries, func(_ *device.Worker, index int) { angles(table.Row(index), position(index)) })
	return func(head []float32, row int) { r.turn(head, table.Row(entry(row))) }
}

// angles returns a function that sets target to a position's cosines and then its sines.
func (r *Rope) angles(w *device.Workspace) func(target []float32, position int) {
	if r == nil {
		return nil
	}
	divisors := w.Floats(r.Divisors)
	return func(target []float32, position int) {
		for pair, frequency := range r.Frequencies {
			if divisors != nil {
				frequency /= float64(divisors[pair])
			}
			// Models are trained and served with the angle rounded to float32.
			sine, cosine := math.Sincos(float64(float32(position) * float32(frequency)))
			target[pair], target[len(r.Frequencies)+pair] = float32(cosine*r.Magnitude), float32(sine*r.Magnitude)
		}
	}
}

func (r *Rope) turn(head, angles []float32) {
	pairs := len(r.Frequencies)
	vector.Rotate(head[:pairs], head[pairs:], angles, angles[pairs:])
}
