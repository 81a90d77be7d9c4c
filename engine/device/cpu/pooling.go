package cpu

import (
	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/kernels/vector"
)

func (w *workspace) Pool(target device.Tensor, batch *device.Batch, p device.Pooling) {
	defer w.Release(w.Mark())
	bias, normalise, anglesAt := w.decoded(p.Bias), w.normaliser(p.Norm), w.angles(p.Rope)
	w.eachToken(batch, func(worker *thread, s segment, offset int) {
		pooled, end := rowOf(target, s.Start+offset), s.Earlier+offset+1
		clear(pooled)
		if end%p.Tokens != 0 {
			return
		}
		poolGroup(worker, pooled, &p, bias, s, offset)
		normalise(pooled, pooled)
		if p.Rope != nil {
			angles := worker.scratch(2 * len(p.Rope.Frequencies))
			anglesAt(angles, end-p.Tokens)
			turn(p.Rope, pooled[len(pooled)-len(angles):], angles)
		}
	})
}

// poolGroup adds to pooled the weighted mean of the group that ends at an offset in a segment.
func poolGroup(worker *thread, pooled []float32, p *device.Pooling, bias []float32, s segment, offset int) {
	width, members := len(pooled), p.Tokens
	if p.Overlaps && s.Earlier+offset >= p.Tokens {
		members *= 2
	}
	scratch := worker.scratch(3 * width)
	logits, tops, totals := part(scratch, 0, width), part(scratch, 1, width), part(scratch, 2, width)
	// member sets the logits of the token that lies so far before the group's last, and returns its values.
	member := func(back int) []float32 {
		first := 0
		if p.Overlaps && back < p.Tokens {
			first = width
		}
		copy(logits, s.recentRow(&p.Gates, offset-back)[first:])
		vector.AddScaled(logits, bias[(p.Tokens-1-back%p.Tokens)*p.Gates.Width+first:], 1)
		expose(logits)
		return s.recentRow(&p.Values, offset-back)[first:]
	}
	member(0)
	copy(tops, logits)
	for back := 1; back < members; back++ {
		member(back)
		for channel, logit := range logits {
			tops[channel] = max(tops[channel], logit)
		}
	}
	clear(totals)
	for back := range members {
		values := member(back)
		vector.AddScaled(logits, tops, -1)
		vector.Exponentiate(logits, 0, 1)
		vector.AddScaled(totals, logits, 1)
		vector.MultiplyAdd(pooled, values, logits)
	}
	for channel, total := range totals {
		pooled[channel] /= total
	}
}
