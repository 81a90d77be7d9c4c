package stream

import (
	"fmt"
	"slices"
	"time"
	"unsafe"

	"github.com/moeval/moeval/internal/engine/blocks"
	"github.com/moeval/moeval/internal/engine/compute"
	"github.com/moeval/moeval/internal/kernels/vector"
	"github.com/moeval/moeval/internal/metrics/divergence"
)

// wave is consecutive sequences on their way through all models.
type wave struct {
	w            *compute.Workspace
	job          *Job
	first        int // the number of its first sequence
	sequences    []Sequence
	measurements []Measurement // nil in a rehearsal
	report       func(done float64, stage string)

	passes []*pass // the ref's, then the coders'
	// input is each block's input in turn, for all models.
	input compute.Tensor
}

// pass is one model's part of a wave.
type pass struct {
	Model
	batch blocks.Batch
	// owners gives, for each segment of the batch, its sequence within the wave.
	owners []int
	state  compute.Tensor
	// predicted is the experts that look-ahead expects the next mixture to choose.
	predicted []int32
	// The time that the layer in hand has taken.
	mixTime, feedTime time.Duration
}

func newWave(w *compute.Workspace, job *Job, first, end int, measurements []Measurement) *wave {
	v := &wave{w: w, job: job, first: first, sequences: job.Sequences[first:end], measurements: measurements}
	v.report = func(float64, string) {}
	hidden, tokens := 0, job.tokens(first, end)
	for _, model := range job.Models {
		p := &pass{Model: model, state: w.Tensor(tokens, model.Network.StateWidth)}
		for index, sequence := range v.sequences {
			p.batch.Add(sequence.Tokens, nil, sequence.Searches != nil)
			p.owners = append(p.owners, index)
		}
		topK := 0
		for _, layer := range model.Network.Layers {
			if router := layer.Router(); router != nil {
				topK = max(topK, router.TopK)
			}
		}
		p.predicted = w.Indices(tokens * topK)
		v.passes, hidden = append(v.passes, p), max(hidden, model.Network.Hidden)
	}
	v.input = w.Tensor(tokens, hidden)
	return v
}

// tableBytes is the wave's memory outside the workspace.
func (v *wave) tableBytes() int {
	const perToken = 64 // ids, positions and cosines
	return v.passes[0].state.Rows * len(v.passes) * (perToken + int(unsafe.Sizeof(tally{})))
}

func (v *wave) inputOf(p *pass) compute.Tensor {
	return v.input.Reshaped(p.state.Rows, p.Network.Hidden)
}

func (v *wave) run() {
	depth := 0
	for _, p := range v.passes {
		depth = max(depth, len(p.Network.Layers))
	}
	v.prefetch(0)
	for _, p := range v.passes {
		p.Network.Embed(v.w, &p.batch, p.state)
		v.checkEmbedding(p)
	}
	layersShare := v.layersShare()
	for layer := 0; layer < depth && v.w.Err() == nil; layer++ {
		v.report(layersShare*float64(layer)/float64(depth), fmt.Sprintf("layer %d/%d", layer+1, depth))
		v.runLayer(layer)
	}
	heads := make([]compute.Head, len(v.passes))
	for index, p := range v.passes {
		heads[index] = v.finish(p)
	}
	v.score(heads, func(done float64) { v.report(layersShare+(1-layersShare)*done, "output head") })
	for index := range v.passes {
		v.findBest(index, heads[index])
		v.search(index, heads[index])
	}
	v.report(1, "output head")
}

// findBest fills in one model's entry of each Sequence.Best.
func (v *wave) findBest(model int, head compute.Head) {
	p := v.passes[model]
	var rows []int32
	var asked []Sequence
	for index, segment := range p.batch.Segments {
		if v.sequences[index].Best != nil {
			rows, asked = append(rows, int32(segment.Start+segment.Length-1)), append(asked, v.sequences[index])
		}
	}
	if rows == nil {
		return
	}
	vocabulary := p.Shared
	if model == 0 { // the ref's padding does not count either
		vocabulary = slices.MaxFunc(v.job.Models[1:], func(a, b Model) int { return a.Shared - b.Shared }).Shared
	}
	masses, largest := make([]divergence.Mass, len(rows)), make([]float32, len(rows))
	v.w.Logits([]compute.Head{head}, rows, nil, func(index, firstID int, bands [][]float32) {
		inside, _ := split(bands[0], firstID, vocabulary)
		masses[index].Add(inside)
		for at, logit := range inside {
			if firstID+at == 0 || logit > largest[index] {
				largest[index], asked[index].Best[model] = logit, int32(firstID+at)
			}
		}
	})
	for index, mass := range masses {
		if !v.w.Idle() && !finite(mass.LogProbability(0)) {
			v.failHead(p, int(rows[index]))
		}
	}
}

// layersShare estimates the share of the wave's work that comes before the output head.
func (v *wave) layersShare() float64 {
	network, weights := v.passes[0].Network, 0.0
	for _, layer := range network.Layers {
		weights += float64(2 * network.Hidden * v.passes[0].batch.Longest()) // roughly, attention's own products
		for _, matrix := range layer.Weights {
			size := float64(matrix.Rows * matrix.Columns)
			if router := layer.Router(); matrix.Role == compute.Expert {
				size *= float64(router.TopK) / float64(router.Weights.Rows)
			}
			if matrix.Role != compute.Table {
				weights += size
			}
		}
	}
	layers := weights * float64(v.input.Rows)
	return layers / (layers + float64(network.Head.Rows*network.Head.Columns*v.job.scoredTokens(v.first, v.first+len(v.sequences))))
}

// prefetch asks for the weights of a layer that every token needs.
func (v *wave) prefetch(layer int) {
	var matrices []*compute.Matrix
	for _, p := range v.passes {
		if layer < len(p.Network.Layers) {
			matrices = append(matrices, p.Network.Layers[layer].Weights...)
		}
	}
	v.w.Prefetch(slices.DeleteFunc(matrices, func(m *compute.Matrix) bool { return m.Role == compute.Expert || m.Role == compute.Table })...)
}

// runLayer runs all mixers before any feed-forward network, so that the ref's feed-forward output,
// which the coders' are compared with, need not be held beside a mixer's scratch.
func (v *wave) runLayer(layer int) {
	for _, p := range v.passes {
		if start := time.Now(); layer < len(p.Network.Layers) {
			p.Network.Layers[layer].Mix(v.w, &p.batch, p.state, v.inputOf(p))
			p.mixTime = time.Since(start)
		}
	}
	v.prefetch(layer + 1)

	defer v.w.Release(v.w.Mark())
	ref := v.passes[0]
	refOutput := v.feed(ref, layer)
	for index, coder := range v.passes[1:] {
		mark := v.w.Mark()
		if !Aligned(ref.Network, coder.Network) {
			v.feed(coder, layer)
			v.w.Release(mark)
			continue
		}
		coder.batch.Routed = func(routing blocks.Routing) { v.countRouting(coder, routing, &v.measurements[index].Layers[layer]) }
		output := v.feed(coder, layer)
		coder.batch.Routed = nil
		if !v.w.Idle() {
			row := &v.measurements[index].Layers[layer]
			row.Time += ref.mixTime + ref.feedTime + coder.mixTime + coder.feedTime
			row.FeedForwardTime += ref.feedTime + coder.feedTime
			v.sumCosines(row.StateCosineSums, ref.state, coder.state, ref.Network.ComparedWidth)
			v.sumCosines(row.FeedForwardCosineSums, refOutput, output, output.Width)
		}
		v.w.Release(mark)
		v.lookAhead(coder, layer)
	}
}

func (v *wave) feed(p *pass, layer int) (output compute.Tensor) {
	if start := time.Now(); layer < len(p.Network.Layers) {
		output = p.Network.Layers[layer].Feed(v.w, &p.batch, p.state, v.inputOf(p))
		p.feedTime = time.Since(start)
		v.checkLayer(p, layer)
	}
	return output
}

// sumCosines sets each sequence's sum of cosines between the first width values of two tensors' rows.
func (v *wave) sumCosines(sums []float64, ref, coder compute.Tensor, width int) {
	cosines := make([]float64, ref.Rows)
	v.w.EachRow(ref.Rows, func(_ *compute.Worker, row int) {
		cosines[row] = divergence.Cosine(vector.Products(ref.Row(row)[:width], coder.Row(row)))
	})
	for index, segment := range v.passes[0].batch.Segments {
		for _, cosine := range cosines[segment.Start:][:segment.Length] {
			sums[v.first+index] += cosine
		}
	}
}

// lookAhead applies the next mixture's router to this mixture's input, which is still in v.input.
func (v *wave) lookAhead(p *pass, layer int) {
	if p.Network.Layers[layer].Router() == nil {
		return
	}
	defer v.w.Release(v.w.Mark())
	for _, later := range p.Network.Layers[layer+1:] {
		if router := later.Router(); router != nil {
			copy(p.predicted, router.Route(v.w, v.inputOf(p)).Experts)
			return
		}
	}
}

func (v *wave) countRouting(p *pass, routing blocks.Routing, row *Layer) {
	predicted := blocks.Routing{Experts: p.predicted, Weights: routing.Weights}
	for index, segment := range p.batch.Segments {
		group := v.sequences[index].Group
		first, _ := slices.BinarySearchFunc(v.job.Sequences, group, func(s Sequence, group int) int { return s.Group - group })
		counts, parity := row.Groups[group], (v.first+index-first)%2
		for token := segment.Start; token < segment.Start+segment.Length; token++ {
			for _, expert := range routing.Of(token) {
				counts.Selections[parity][expert]++
				if counts.Predicted[parity] != nil && slices.Contains(predicted.Of(token), expert) {
					counts.Predicted[parity][expert]++
				}
			}
		}
	}
}

// finish replaces a model's state by the input of its output head.
func (v *wave) finish(p *pass) compute.Head {
	input := v.inputOf(p)
	p.Network.Final.Read(v.w, &p.batch, p.state, input)
	hidden := p.state.Reshaped(input.Rows, input.Width)
	v.w.EachRow(input.Rows, func(_ *compute.Worker, row int) { copy(hidden.Row(row), input.Row(row)) })
	return compute.Head{Weights: p.Network.Head, Scale: p.Network.LogitScale, Hidden: hidden}
}
