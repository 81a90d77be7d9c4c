package stream

import (
	"slices"
	"time"
	"unsafe"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/engine/device"
)

// wave is a batch of consecutive sequences on its way through all models.
type wave struct {
	dev       device.Device
	job       *Job
	first     int // the number of its first sequence
	sequences []Sequence
	report    func(step int, done float64, stage string) // done is a share of the step: see progress.go

	// These are zero in a rehearsal. The accumulator numbers sequences from the wave's first.
	runner *runner
	places []Place
	accumulator
	resumed *paused // until its layers have been gone through
	// cached says that the ref's outputs come from the cache, and uncompared that those of its layers are not needed.
	cached, uncompared bool

	// inputs are the running sums of a job that sums inputs, with those of the earlier waves.
	inputs []inputSums

	forks  *forks  // nil unless an analysis attributes, or the job probes
	passes []*pass // the ref's, then the coders'
	// input is each block's input in turn, for all models.
	input device.Tensor
}

// pass is one model's forward pass over a wave.
type pass struct {
	Model
	batch blocks.Batch
	// owners gives, for each segment of the batch, its sequence within the wave.
	owners []int
	state  device.Tensor // the activations between layers: [tokens, StateWidth]
	// predicted is the experts that look-ahead expects the next mixture to choose.
	predicted []int32
	// The time that the layer in hand has taken.
	mixTime, feedTime time.Duration
	observer
}

// compared returns the part of the state that a layer hands on.
func (p *pass) compared() device.Tensor { return p.state.Columns(0, p.Network.ComparedWidth) }

// head returns the output head, whose input takes the place of the state after the last layer.
func (p *pass) head() device.Head {
	hidden := p.state.Reshaped(p.state.Rows, p.Network.Hidden)
	return p.Network.OutputHead(hidden, p.Shared)
}

// observer is shown what a layer computes. Any of its functions may be nil.
type observer struct {
	mixed, fed func(output device.Tensor)
	routed     func(device.Routing)
}

// mostChoices is the largest number of experts that a layer sends a token to.
func mostChoices(network *blocks.Network) (topK int) {
	for _, layer := range network.Layers {
		if router := layer.Router(); router != nil {
			topK = max(topK, router.TopK)
		}
	}
	return topK
}

func newWave(dev device.Device, job *Job, first, end int) *wave {
	w := &wave{dev: dev, job: job, first: first, sequences: job.Sequences[first:end]}
	w.report = func(int, float64, string) {}
	hidden, tokens := 0, job.tokens(first, end)
	for _, model := range job.Models {
		p := &pass{Model: model}
		for index, sequence := range w.sequences {
			p.batch.Add(sequence.Tokens, nil, sequence.Searches != nil && !model.IsControl)
			p.owners = append(p.owners, index)
		}
		p.state = model.Network.NewState(dev, &p.batch)
		p.predicted = dev.Indices(tokens * mostChoices(model.Network))
		w.passes, hidden = append(w.passes, p), max(hidden, model.Network.Hidden)
	}
	w.input = dev.Tensor(tokens, hidden)
	return w
}

// end is the number of the sequence after its last.
func (w *wave) end() int { return w.first + len(w.sequences) }

// tableBytes is the wave's memory outside the device.
func (w *wave) tableBytes() int {
	const perToken = 64 // ids, positions and cosines
	tokens := w.passes[0].state.Rows * (len(w.passes) + w.job.forkCount())
	return tokens*(perToken+int(unsafe.Sizeof(device.Tally{}))) + len(w.sequences)*w.job.usageBytes
}

func (w *wave) inputOf(p *pass) device.Tensor {
	return w.input.Reshaped(p.state.Rows, p.Network.Hidden)
}

// running returns the passes that are computed.
func (w *wave) running() []*pass {
	if w.cached || w.job.recorded() {
		return w.passes[1:]
	}
	return w.passes
}

// run compares the coders with the ref: through the layers, then the output heads, then any searches.
func (w *wave) run() {
	w.begin()
	runLayer := w.runLayer
	if w.job.Analysis != nil {
		runLayer = w.newAnalyser().runLayer
	}
	w.eachLayer(runLayer)
	var forkHeads []device.Head
	if w.forks != nil {
		forkHeads = w.forks.finish()
	}
	heads := make([]device.Head, len(w.passes))
	for index, p := range w.passes {
		if index == 0 && w.cached {
			heads[0] = p.head()
			w.readCache(finalLayer, p.Network.Hidden, heads[0].Hidden)
		} else if p.Recording == nil {
			heads[index] = w.finish(p)
		}
	}
	w.score(heads, w.beginHeadStep(headStep))
	if w.forks != nil {
		w.forks.score(heads[0], forkHeads, w.beginHeadStep(forksStep))
	}
	reportAnswers := w.beginHeadStep(answersStep)
	for index, p := range w.passes {
		if p.IsControl || p.Recording != nil || w.hasFailed(p) {
			continue
		}
		w.findBest(index, heads[index])
		if index > 0 || !w.cached {
			w.search(index, heads[index])
		}
	}
	w.writeCache(finalLayer, heads[0].Hidden.Width, heads[0].Hidden)
	reportAnswers(1)
}

// findBest fills in one model's entry of each Sequence.Best.
func (w *wave) findBest(model int, head device.Head) {
	p := w.passes[model]
	var rows []int32
	var asked []Sequence
	for index, segment := range p.batch.Segments {
		if w.sequences[index].Best != nil {
			rows, asked = append(rows, int32(segment.Start+segment.Length-1)), append(asked, w.sequences[index])
		}
	}
	if rows == nil {
		return
	}
	if model == 0 {
		head.Vocabulary = w.job.refVocabulary()
	}
	for index, summary := range w.summarise(p, head, rows, 1, make([][]int32, len(rows)), nil) {
		for _, best := range summary.Top {
			asked[index].Best[model] = best.ID
		}
	}
}

// prefetch asks for the weights of a layer that every token needs.
func (w *wave) prefetch(layer int) {
	var matrices []*device.Matrix
	for _, p := range w.running() {
		if layer < len(p.Network.Layers) {
			matrices = append(matrices, p.Network.Layers[layer].Weights...)
		}
	}
	sparse := func(m *device.Matrix) bool { return m.Role == device.Expert || m.Role == device.Table }
	w.dev.Prefetch(slices.DeleteFunc(matrices, sparse)...)
}

// finish replaces a model's state by the input of its output head.
func (w *wave) finish(p *pass) device.Head {
	input := w.inputOf(p)
	p.Network.Final.Read(w.dev, &p.batch, p.state, input)
	w.copyRows(p.head().Hidden, input)
	return p.head()
}
