package stream

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
	"github.com/moeval/moeval/metrics/divergence"
)

// search lets the wave's searches explore one model. Each step takes all their branches through the
// layers together, from the states that the prompts left.
func (v *wave) search(model int, head device.Head) {
	p := v.passes[model]
	// One model's branches make way for the next one's.
	defer func(input device.Tensor, scratch, kept int) {
		v.input = input
		v.w.Release(scratch)
		v.w.ReleaseKept(kept)
	}(v.input, v.w.Mark(), v.w.MarkKept())
	if v.course == nil {
		v.rehearseSearch(p, model)
	}
	for !v.w.Idle() {
		var open []int // the segments that a search waits for
		var rows []int32
		for index, segment := range p.batch.Segments {
			if segment.Next != nil {
				open, rows = append(open, index), append(rows, int32(segment.Start+segment.Length-1))
			}
		}
		watched := v.watch(p, head, rows)

		next := &pass{Model: p.Model}
		for start, end := 0, 0; start < len(open) && !v.w.Idle(); start = end {
			owner := p.owners[open[start]]
			for end < len(open) && p.owners[open[end]] == owner {
				end++
			}
			for _, branch := range v.sequences[owner].Searches[model].Extend(watched[start:end]) {
				next.batch.Add([]int32{branch.Token}, p.batch.Segments[open[start+branch.Parent]].Next, true)
				next.owners = append(next.owners, owner)
			}
		}
		if len(next.owners) == 0 {
			return
		}
		v.report(1, "answers")
		p, head = next, v.advance(next)
	}
}

// rehearseSearch takes the most branches that the searches could ask for.
func (v *wave) rehearseSearch(prompts *pass, model int) {
	for step := 0; ; step++ {
		next := &pass{Model: prompts.Model}
		for index, sequence := range v.sequences {
			if sequence.Searches == nil {
				continue
			}
			for width, depth := sequence.Searches[model].Bounds(); width > 0 && step < depth; width-- {
				next.batch.Add([]int32{0}, prompts.batch.Segments[index].Next, true)
			}
		}
		if len(next.batch.Tokens) == 0 {
			return
		}
		v.w.Logits([]device.Head{v.advance(next)}, nil, nil, nil)
	}
}

// advance takes a batch through one model alone.
func (v *wave) advance(p *pass) device.Head {
	rows := len(p.batch.Tokens)
	p.state = v.w.Tensor(rows, p.Network.StateWidth)
	if rows*p.Network.Hidden > v.input.Rows*v.input.Width {
		v.input = v.w.Tensor(rows, p.Network.Hidden)
	}
	p.Network.Embed(v.w, &p.batch, p.state)
	v.checkEmbedding(p)
	for layer := range p.Network.Layers {
		mark := v.w.Mark()
		v.mix(p, layer)
		v.feed(p, layer)
		v.w.Release(mark)
	}
	return v.finish(p)
}

// watch returns the log-probabilities of the watched ids after each of some rows.
func (v *wave) watch(p *pass, head device.Head, rows []int32) [][]float64 {
	ids, vocabulary := v.job.Watched, p.Shared
	for _, coder := range v.job.Models[1:] {
		if p.Network == v.job.Models[0].Network {
			vocabulary = max(vocabulary, coder.Shared) // the ref's padding does not count either
		}
	}
	masses, values := make([]divergence.Mass, len(rows)), make([][]float64, len(rows))
	for index := range values {
		values[index] = make([]float64, len(ids))
	}
	v.w.Logits([]device.Head{head}, rows, nil, func(index, firstID int, bands [][]float32) {
		inside, _ := split(bands[0], firstID, vocabulary)
		masses[index].Add(inside)
		at, _ := slices.BinarySearch(ids, int32(firstID))
		for ; at < len(ids) && int(ids[at]) < firstID+len(bands[0]); at++ {
			values[index][at] = float64(bands[0][int(ids[at])-firstID])
		}
	})
	for index, mass := range masses {
		if !v.w.Idle() && !finite(mass.LogProbability(0)) {
			v.failHead(p, int(rows[index]))
		}
		for at, logit := range values[index] {
			values[index][at] = mass.LogProbability(float32(logit))
		}
	}
	return values
}
