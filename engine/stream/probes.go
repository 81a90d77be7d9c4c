package stream

import (
	"context"
	"slices"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// This file finds what rounding each of the ref's tensors costs, with one fork for each block.
//
// A block is run again for each of its tensors, with that one rounded. The changes of its output are added together
// to a copy of the ref's state, which the ref then takes to its end. The KLD there is shared among the tensors by the
// squares of their changes.
//
// Forks keep the ref's choice of experts. Otherwise each would also pay for the close choices that any change flips,
// which hardly depends on the tensor and drowns the small ones.

// Probe is the ref with some of its tensors rounded, at most one in each block.
type Probe struct {
	Model
	// Tensors has those, by device.Matrix.Tensor.
	Tensors map[string]bool
}

// tensorAmong returns the name of its tensor that some matrices are of, or "".
func (p *Probe) tensorAmong(matrices ...*device.Matrix) string {
	index := slices.IndexFunc(matrices, func(matrix *device.Matrix) bool { return p.Tensors[matrix.Tensor] })
	if index < 0 {
		return ""
	}
	return matrices[index].Tensor
}

// Site is what probing finds at the embedding, in one block or at the head. Its sums are for each sequence.
type Site struct {
	KLDSums []float64 `saved:"KLDSums"` // over scored tokens
	// ChangeSums has, for each of the site's trials, the squared change of each token's state over the square of that
	// state. Undivided, a few huge states would decide.
	ChangeSums [][]float64 `saved:"ChangeSums"`
}

func (s *Site) add(part Site, places []int) {
	place(&s.KLDSums, part.KLDSums, places)
	for index, sums := range part.ChangeSums {
		place(at(&s.ChangeSums, index), sums, places)
	}
}

// The sites are the embedding, each layer's mixer and feed-forward network, and the head.
const embeddingSite = 0

func mixerSite(layer int) int { return 1 + 2*layer }

func feedForwardSite(layer int) int { return 2 + 2*layer }

func siteCount(network *blocks.Network) int { return 2 + 2*len(network.Layers) }

// trial is one tensor at one site.
type trial struct {
	probe  *Probe
	tensor string
}

// Prober is a planned job that probes.
type Prober struct {
	plan   *Plan
	trials [][]trial // for each site
}

// PlanProbes plans for a job of one model and no searches.
func (j *Job) PlanProbes(probes []Probe) (p *Prober, err error) {
	ref := j.Models[0].Network
	matrices := [][]*device.Matrix{{ref.Embedding}}
	for _, layer := range ref.Layers {
		mixer, feedForward := layer.BlockWeights()
		matrices = append(matrices, mixer, feedForward)
	}
	matrices = append(matrices, []*device.Matrix{ref.Head})

	p = &Prober{trials: make([][]trial, len(matrices))}
	sums := len(matrices) // for each sequence
	for site := range matrices {
		for index := range probes {
			if tensor := probes[index].tensorAmong(matrices[site]...); tensor != "" {
				p.trials[site] = append(p.trials[site], trial{&probes[index], tensor})
				sums++
			}
		}
	}
	job := *j
	job.compute, job.probes, job.RefCache = p.compute, probes, nil
	const forSum = 8 * 5 // in a wave, in lists that grow and are copied, and as they are saved in one piece
	job.Reserved += forSum * int64(sums) * int64(len(j.Sequences))
	p.plan, err = job.PlanWith(Size{})
	return p, err
}

// Effort is as for a Plan.
func (p *Prober) Effort() float64 { return p.plan.Effort() }

// Passes is its effort over that of taking the same tokens through the ref alone, head included. It leaves out the
// rounding of the probes' weights, which is done once for each wave.
func (p *Prober) Passes() float64 {
	job := *p.plan.job
	job.compute = func(w *wave) {
		w.begin()
		w.eachLayer(w.runLayer)
		rows, _, _ := w.scored()
		w.dev.CompareHeads(w.finish(w.passes[0]), nil, rows, nil, w.beginHeadStep(headStep))
	}
	alone := Plan{job: &job, waves: p.plan.waves}
	return p.Effort() / alone.Effort()
}

// Run returns, for each rounded tensor that the ref uses, the mean KLD that it alone would cause.
func (p *Prober) Run(ctx context.Context) (map[string]float64, error) {
	j := p.plan.job
	var identity []any
	for _, probe := range j.probes {
		identity = append(identity, probe.Encoding)
	}
	whole, err := p.plan.newRunner("probing", identity...).run(ctx, p.newSites, p.compute)
	if err != nil {
		return nil, err
	}
	klds, scored := map[string]float64{}, float64(SizeOf(j.Sequences...).Scored)
	for index, site := range whole.Sites {
		kld, change := max(total(site.KLDSums), 0)/scored, total(slices.Concat(site.ChangeSums...))
		for number, own := range p.trials[index] {
			share := 1 / float64(len(p.trials[index])) // at the ends, which have one trial and no changes
			if change > 0 {
				share = total(site.ChangeSums[number]) / change
			}
			// A tied embedding is at two sites.
			klds[own.tensor] += float64(kld * share)
		}
	}
	return klds, nil
}

func total(values []float64) (sum float64) {
	for _, value := range values {
		sum += value
	}
	return sum
}

func (p *Prober) newSites(w *wave) accumulator {
	sites := make([]Site, len(p.trials))
	for index, trials := range p.trials {
		sites[index].KLDSums = make([]float64, len(w.sequences))
		for range trials {
			sites[index].ChangeSums = append(sites[index].ChangeSums, make([]float64, len(w.sequences)))
		}
	}
	return accumulator{Sites: sites}
}

// probing is a wave on its way through a Prober.
type probing struct {
	*wave
	trials [][]trial
	// entering is the ref's state before the block in hand, and tried that state after a probe's block.
	entering, tried device.Tensor
}

func (p *Prober) compute(w *wave) {
	ref := w.passes[0]
	w.begin()
	if w.runner == nil { // a rehearsal
		w.accumulator = p.newSites(w)
	}
	tokens, width := ref.state.Rows, ref.state.Width
	w.forks = &forks{wave: w, states: w.dev.Tensor(w.job.forkCount()*tokens, width)}
	own := &probing{wave: w, trials: p.trials}
	own.entering, own.tried = w.dev.Tensor(tokens, width), w.dev.Tensor(tokens, width)
	for _, embedding := range p.trials[embeddingSite] {
		fork := own.passOf(embedding)
		fork.state = w.forks.add(fork, w.Sites[embeddingSite].KLDSums)
		w.embed(fork)
	}
	w.eachLayer(own.runLayer)

	heads, last := w.forks.refHeads(), len(p.trials)-1
	for _, head := range p.trials[last] {
		heads = append(heads, w.forks.addHead(own.passOf(head), w.Sites[last].KLDSums))
	}
	w.forks.score(w.finish(ref), heads, w.beginHeadStep(forksStep))
}

// passOf returns a pass of a trial's probe, whose state is tried.
func (p *probing) passOf(own trial) *pass {
	ref := p.passes[0]
	return &pass{Model: own.probe.Model, batch: ref.batch, owners: ref.owners, state: p.tried}
}

func (p *probing) runLayer(layer int) {
	defer p.dev.Release(p.dev.Mark())
	ref := p.passes[0]
	p.runBlock(mixerSite(layer), func(w *wave, own *pass) { w.mix(own, layer) })
	p.prefetch(layer + 1)

	var chosen []int32
	if router := ref.Network.Layers[layer].Router(); router != nil {
		chosen = p.dev.Indices(ref.state.Rows * router.TopK)
		ref.routed = func(routing device.Routing) { copy(chosen, routing.Experts) }
	}
	p.runBlock(feedForwardSite(layer), func(w *wave, own *pass) {
		defer w.dev.Release(w.dev.Mark())
		if own != ref && chosen != nil {
			forks := own.state.Rows / ref.state.Rows
			own.batch.Pinned = w.dev.Indices(forks * len(chosen))
			for fork := range forks {
				copy(own.batch.Pinned[fork*len(chosen):], chosen)
			}
		}
		w.feed(own, layer)
	})
}

// runBlock takes the ref and the forks through a block, and starts that block's fork.
func (p *probing) runBlock(site int, run func(*wave, *pass)) {
	ref, trials := p.passes[0], p.trials[site]
	p.copyRows(p.entering, ref.state)
	run(p.wave, ref)
	p.forks.each(run)
	if len(trials) == 0 {
		return
	}
	fork := p.forks.add(p.passOf(trials[0]), p.Sites[site].KLDSums)
	p.copyRows(fork, ref.state)
	// Any further columns hold an indexer's choice, as bits.
	values := func(state device.Tensor) device.Tensor { return state.Columns(0, ref.Network.StateWidth) }
	for number, own := range trials {
		probe := p.passOf(own)
		p.copyRows(probe.state, p.entering)
		run(p.wave, probe)
		p.sumChanges(p.Sites[site].ChangeSums[number], probe)
		p.dev.AddScaled(values(probe.state), values(ref.state), -1)
		p.dev.AddScaled(values(fork), values(probe.state), 1)
	}
}

func (p *probing) sumChanges(sums []float64, probe *pass) {
	ref := p.passes[0]
	for row, token := range p.dev.CompareRows(ref.compared(), probe.compared(), true) {
		if token.RefSquare > 0 {
			sums[ref.batch.SegmentOf(row)] += token.SquaredError / token.RefSquare
		}
	}
}
