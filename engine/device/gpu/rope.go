//go:build gpu

package gpu

import (
	"math"

	"github.com/moeval/moeval/engine/device"
)

func (w *workspace) PrepareHeads(batch *device.Batch, rope *device.Rope, all ...device.Heads) {
	if rope != nil && rope.Long != nil && len(rope.Long.Frequencies) != len(rope.Frequencies) {
		defer w.fallBack("PrepareHeads", &all)()
		w.host.PrepareHeads(batch, rope, all...)
		return
	}
	defer w.Release(w.Mark())
	var angles angleTable
	if rope != nil {
		angles = w.tabulateAngles(rope, batch)
	}
	for _, heads := range all {
		w.Normalise(heads.Values, heads.Values, heads.Norm)
		w.turnHeads(batch, heads, angles)
	}
}

// angleTable is a rope's angles for a batch. They come from the host, since a card's sine of a large angle is poor.
type angleTable struct {
	angles     device.Tensor // [entries, cosines and then sines]; a Long rope's entries follow the others
	entries    device.Tensor // [tokens, 1]
	neighbours bool
}

func (w *workspace) tabulateAngles(rope *device.Rope, batch *device.Batch) angleTable {
	// Many sequences share their positions; a few tokens of long ones do not.
	tokens, forms := len(batch.Tokens), []*device.Rope{rope}
	count, byPosition := min(batch.Longest(), tokens), batch.Longest() <= tokens
	if rope.Long != nil {
		forms = append(forms, rope.Long)
	}
	angles := w.Tensor(len(forms)*count, 2*len(rope.Frequencies))
	for index, form := range forms {
		w.sendAngles(angles.Slice(index*count, count), form, func(entry int) int {
			if byPosition {
				return entry
			}
			return int(batch.Positions[entry])
		})
	}
	entries := tokenTable(w, batch, 1, func(words []int32, segment, row int) {
		words[0] = int32(row)
		if byPosition {
			words[0] = batch.Positions[row]
		}
		if rope.Long != nil && batch.Segments[segment].Reach > rope.ShortContext {
			words[0] += int32(count)
		}
	})
	return angleTable{angles, entries, rope.Neighbours}
}

func (w *workspace) sendAngles(target device.Tensor, rope *device.Rope, positionOf func(entry int) int) {
	defer w.Release(w.Mark())
	var divisors []float32
	if rope.Divisors != nil {
		divisors = w.host.Download(rope.Divisors.Decode(w.host))
	}
	pairs, rowBytes := len(rope.Frequencies), 4*target.Width
	w.upload(target, Tables, target.Rows*rowBytes, rowBytes, func(offset int, piece []byte) {
		w.each(len(piece)/rowBytes, func(_ *device.Stage, index int) {
			row, position := asWords[float32](piece[index*rowBytes:]), positionOf(offset/rowBytes+index)
			for pair, frequency := range rope.Frequencies {
				if divisors != nil {
					frequency /= float64(divisors[pair])
				}
				// Models are trained and served with the angle rounded to float32.
				sine, cosine := math.Sincos(float64(float32(position) * float32(frequency)))
				row[pair], row[pairs+pair] = float32(cosine*rope.Magnitude), float32(sine*rope.Magnitude)
			}
		})
	})
}

// tokenTable returns so many words for each of a batch's rows, in new scratch. fill is not called while idle.
func tokenTable[T word](
	w *workspace, batch *device.Batch, width int, fill func(words []T, segment, row int),
) device.Tensor {
	var words []T
	if !w.Idle() {
		words = make([]T, len(batch.Tokens)*width)
		for number, segment := range batch.Segments {
			for row := segment.Start; row < segment.Start+segment.Length; row++ {
				fill(words[row*width:], number, row)
			}
		}
	}
	return table(w, len(batch.Tokens), width, words)
}

// turnHeads does all that follows the norm.
func (w *workspace) turnHeads(batch *device.Batch, heads device.Heads, angles angleTable) {
	defer w.Release(w.Mark())
	pairs, t := angles.angles.Width/2, heads.Temperature
	if heads.Size == 0 {
		pairs = 0
	}
	var temperatures device.Tensor
	if t.Strength != 0 {
		temperatures = tokenTable(w, batch, 1, func(factor []float32, _, row int) {
			periods := (int(batch.Positions[row]) + t.Offset) / t.Period
			factor[0] = float32(1 + t.Strength*math.Log1p(float64(periods)))
		})
	} else if pairs == 0 && heads.Clip == 0 {
		return
	}
	width := heads.Values.Width
	for first, count := range w.rowRuns(len(batch.Tokens), workPerValue*width) {
		w.run(dispatch{
			shader: "rope", groups: [3]int{transferGroups(count * width), 1, 1},
			work: float64(workPerValue * count * width),
			tensors: []binding{
				writes(heads.Values.Slice(first, count)), reads(angles.angles),
				reads(angles.entries.Slice(first, count)), reads(temperatures.Slice(first, count)),
			},
			push: []any{
				count, width, max(heads.Size, 1), heads.TurnFrom, pairs,
				angles.neighbours, heads.TurnBack, t.Strength != 0, heads.Clip,
			},
		})
	}
}

// batchOfSegments lays segments end to end. It fills in their Start and their Reach.
func batchOfSegments(segments ...device.Segment) *device.Batch {
	batch := new(device.Batch)
	for _, s := range segments {
		s.Start, s.Reach = len(batch.Tokens), s.Earlier+s.Length
		for position := s.Earlier; position < s.Reach; position++ {
			batch.Tokens, batch.Positions = append(batch.Tokens, 0), append(batch.Positions, int32(position))
		}
		batch.Segments = append(batch.Segments, s)
	}
	return batch
}

var _ = register(check{name: "PrepareHeads", tolerance: 1e-5, run: func(t *trial) {
	short := device.Rope{Frequencies: []float64{1, 0.1, 0.01}, Magnitude: 1}
	long := device.Rope{
		Frequencies: []float64{0.7, 0.2, 0.03}, Magnitude: 1.2, Divisors: matrixOf("F32", 1, 3, []float32{1, 2, 8}),
	}
	both, neighbours := short, long
	both.Long, both.ShortContext, neighbours.Neighbours = &long, 8, true
	for _, earlier := range []int{0, 100_000} {
		batch := batchOfSegments(device.Segment{Length: 5}, device.Segment{Length: 14, Earlier: earlier})
		for _, rope := range []*device.Rope{nil, &both, &neighbours} {
			queries, keys, values := t.random(19, 33), t.random(19, 18), t.random(19, 7)
			t.set(values, 3, 2, math.Inf(1))
			t.PrepareHeads(batch, rope,
				device.Heads{
					Values: queries, Norm: device.Norm{Weights: t.matrix("F32", 1, 11), Epsilon: 1e-6}, Size: 11,
					TurnFrom: 4, Temperature: device.Temperature{Strength: 0.1, Period: 4, Offset: 1},
				},
				device.Heads{Values: keys, Size: 6, Clip: 1.5, TurnBack: true},
				device.Heads{Values: values, Clip: 0.5})
			t.keep(queries, keys, values.Slice(4, 15))
			t.noteFaults(values.Slice(2, 2))
		}
	}
}})
