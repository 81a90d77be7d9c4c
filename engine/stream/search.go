package stream

import (
	"slices"

	"github.com/moeval/moeval/engine/device"
)

// search lets the wave's searches explore one model. Each step takes all their branches through the
// layers together, from the states that the prompts left.
func (w *wave) search(model int, head device.Head) {
	p := w.passes[model]
	// One model's branches make way for the next one's.
	defer func(input device.Tensor) { w.input = input }(w.input)
	defer w.dev.Rewind(w.dev.Mark())
	if w.runner == nil {
		w.rehearseSearch(p, model)
	}
	for !w.dev.Idle() {
		var open []int // the segments that a search waits for
		var rows []int32
		for index, segment := range p.batch.Segments {
			if p.batch.Next[index] != nil {
				open, rows = append(open, index), append(rows, int32(segment.Start+segment.Length-1))
			}
		}
		watched := w.watch(p, head, rows)

		next := &pass{Model: p.Model}
		for start, end := 0, 0; start < len(open) && !w.dev.Idle(); start = end {
			owner := p.owners[open[start]]
			for end < len(open) && p.owners[open[end]] == owner {
				end++
			}
			for _, branch := range w.sequences[owner].Searches[model].Extend(watched[start:end]) {
				next.batch.Add([]int32{branch.Token}, p.batch.Next[open[start+branch.Parent]], true)
				next.owners = append(next.owners, owner)
			}
		}
		if len(next.owners) == 0 {
			return
		}
		w.report(w.job.depth()+answersStep, float64(model)/float64(len(w.passes)), "answers")
		p, head = next, w.advance(next)
	}
}

// rehearseSearch takes the most branches that the searches could ask for.
func (w *wave) rehearseSearch(prompts *pass, model int) {
	for step := 0; ; step++ {
		next := &pass{Model: prompts.Model}
		for index, sequence := range w.sequences {
			if sequence.Searches == nil {
				continue
			}
			for width, depth := sequence.Searches[model].Bounds(); width > 0 && step < depth; width-- {
				next.batch.Add([]int32{0}, prompts.batch.Next[index], true)
			}
		}
		if len(next.batch.Tokens) == 0 {
			return
		}
		w.dev.Summarise(w.advance(next), nil, 0, nil, nil)
	}
}

// advance takes a batch through one model alone.
func (w *wave) advance(p *pass) device.Head {
	rows := len(p.batch.Tokens)
	p.state = p.Network.NewState(w.dev, &p.batch)
	if rows*p.Network.Hidden > w.input.Rows*w.input.Width {
		w.input = w.dev.Tensor(rows, p.Network.Hidden)
	}
	w.embed(p)
	for layer := range p.Network.Layers {
		mark := w.dev.Mark()
		w.mix(p, layer)
		w.feed(p, layer)
		w.dev.Release(mark)
	}
	return w.finish(p)
}

// watch returns the log-probabilities of the watched ids after each of some rows.
func (w *wave) watch(p *pass, head device.Head, rows []int32) [][]float64 {
	if p.Network == w.job.Models[0].Network {
		head.Vocabulary = max(head.Vocabulary, w.job.refVocabulary())
	}
	values, asked := make([][]float64, len(rows)), slices.Repeat([][]int32{w.job.Watched}, len(rows))
	for index, summary := range w.summarise(p, head, rows, 0, asked, nil) {
		values[index] = make([]float64, len(summary.Asked))
		for at, logit := range summary.Asked {
			values[index][at] = summary.Mass.LogProbability(logit)
		}
	}
	return values
}
