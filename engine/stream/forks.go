package stream

import "github.com/moeval/moeval/engine/device"

// forks attribute a coder's divergence to its parts, by activation patching. Each is a copy of the wave that has been
// through one part of a coder (its embedding, one layer, or its head), and through the ref for all the rest.
// They lie one after another, so that the ref's layer takes several as one batch.
type forks struct {
	*wave
	states  device.Tensor // [forks × tokens, state width]
	started []fork
}

type fork struct {
	coder   *pass
	kldSums []float64 // for each of the wave's sequences
}

// forkTokens go through a layer together. More gain nothing, and their scratch would set the least memory.
const forkTokens = 32768

// forkCount is the number of forks that a job ends with: for each coder, its embedding, its analysed layers
// and its head. A job that probes has at most one for each site.
func (j *Job) forkCount() int {
	if j.probes != nil {
		return siteCount(j.Models[0].Network)
	}
	if j.Analysis == nil || !j.Analysis.Attribute {
		return 0
	}
	parts := 2
	for layer := range j.Models[0].Network.Layers {
		if j.Analysis.Covers(layer) {
			parts++
		}
	}
	return parts * (len(j.Models) - 1)
}

// newForks starts a fork from each coder's embedding.
func (w *wave) newForks() *forks {
	ref := w.passes[0].state
	f := &forks{wave: w, states: w.dev.Tensor(w.job.forkCount()*ref.Rows, ref.Width)}
	for index, coder := range w.passes[1:] {
		w.copyRows(f.add(coder, f.measurement(index).EmbeddingKLDSums), coder.state)
	}
	return f
}

func (f *forks) measurement(coder int) *Measurement {
	if f.Measurements == nil {
		return new(Measurement)
	}
	return &f.Measurements[coder]
}

// add returns the state of a new fork, for the caller to fill.
func (f *forks) add(coder *pass, kldSums []float64) device.Tensor {
	f.started = append(f.started, fork{coder, kldSums})
	return f.statesOf(len(f.started)-1, 1)
}

func (f *forks) statesOf(first, count int) device.Tensor {
	tokens := f.passes[0].state.Rows
	return f.states.Slice(first*tokens, count*tokens)
}

// advance takes every fork so far through one of the ref's layers. Nil has none.
func (f *forks) advance(layer int) {
	if f == nil {
		return
	}
	f.each(func(w *wave, p *pass) {
		w.mix(p, layer)
		w.feed(p, layer)
	})
}

// each has the ref compute something for every fork so far. It is given several at a time, as one pass.
func (f *forks) each(compute func(*wave, *pass)) {
	ref := f.passes[0]
	together := max(forkTokens/ref.state.Rows, 1)
	for first := 0; first < len(f.started); first += together {
		count := min(together, len(f.started)-first)
		p := &pass{Model: ref.Model, state: f.statesOf(first, count)}
		p.Name += " (with an earlier part from a coder)"
		for range count {
			for index, sequence := range f.sequences {
				p.batch.Add(sequence.Tokens, nil, false)
				p.owners = append(p.owners, index)
			}
		}
		mark := f.dev.Mark()
		w := &wave{dev: f.dev, first: f.first, places: f.places}
		w.input = f.dev.Tensor(p.state.Rows, ref.Network.Hidden)
		compute(w, p)
		f.dev.Release(mark)
	}
}

// finish starts the forks of the coders' heads, and returns every fork's head. It needs the ref's last state.
func (f *forks) finish() []device.Head {
	heads := f.refHeads()
	for index, coder := range f.passes[1:] {
		heads = append(heads, f.addHead(coder, f.measurement(index).HeadKLDSums))
	}
	return heads
}

// refHeads takes every fork so far to the input of the ref's head.
func (f *forks) refHeads() (heads []device.Head) {
	ref := f.passes[0]
	for index := range f.started {
		heads = append(heads, f.wave.finish(&pass{Model: ref.Model, batch: ref.batch, state: f.statesOf(index, 1)}))
	}
	return heads
}

// addHead starts a fork that takes the ref's last state to a coder's head.
func (f *forks) addHead(coder *pass, kldSums []float64) device.Head {
	ref, state := f.passes[0], f.add(coder, kldSums)
	f.copyRows(state, ref.state)
	return f.wave.finish(&pass{Model: coder.Model, batch: ref.batch, state: state})
}

// score sums each fork's divergence from the ref.
func (f *forks) score(ref device.Head, heads []device.Head, progress func(float64)) {
	rows, _, tokens := f.scored()
	for number, fork := range f.started {
		heads[number].Vocabulary = fork.coder.Shared
	}
	tallies := f.dev.CompareHeads(ref, heads, rows, nil, progress)
	for index := 0; index < len(rows) && !f.dev.Idle(); index++ {
		for number, fork := range f.started {
			kld := tallies[index*len(heads)+number].KLD()
			fork.kldSums[tokens[index].Sequence] += kld
			if !finite(kld) {
				f.failHead(fork.coder, int(rows[index]))
				return
			}
		}
	}
}
