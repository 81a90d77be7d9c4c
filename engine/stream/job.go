// Package stream runs a ref and its coders side by side: layers outside, tokens inside. Memory holds activations and a
// few bands of weights, never a model.
//
// A Job lists models and sequences. Its Plan cuts the sequences into waves: batches whose activations fit in memory
// together. A runner takes the waves in turn. Within a wave each model has a forward pass, and the passes advance a
// layer at a time, so that each layer's outputs can be compared. After the last layer the output heads score the
// tokens. A wave's figures go into an accumulator, which the runner adds to the job's, and saves so that an
// interrupted job can resume.
//
// Plan.Run compares coders with the ref, and with an Analysis also finds the layers where the error arises. The other
// kinds of job take one model: Profiler.Run records its routing, Lookup.Run returns its predictions, InputSummer.Run
// sums its matrices' inputs, and Prober.Run finds what rounding each of its blocks costs.
//
// Every figure is summed in an order that depends on its own sequence alone, so threads and waves do not change a bit
// of it.
package stream

import (
	"context"
	"slices"
	"time"

	"github.com/moeval/moeval/engine/blocks"
	"github.com/moeval/moeval/internal/budget"
)

// Model is a network and its name in messages.
type Model struct {
	Name    string
	Network *blocks.Network
	// Shared is the number of token ids over which a coder is compared with the ref.
	Shared  int
	Caching *Caching // may be nil
	Remote  bool     // its weights come over a network each time that they are read
	// Encoding, unless it is empty, says that its weights are encoded each time that they are read, and identifies how.
	Encoding string
	// IsControl says that it is the ref under a coder's settings. It comes after the coders, and is only scored:
	// no Sequence has a Search or a Best for it.
	IsControl bool
	// SixteenBits has a coder, and the ref beside it, multiplied as in device.Settings. A job with both kinds of coder
	// takes the ref through twice, and must have no Searches or Best.
	SixteenBits bool
	// Recording is nil unless it is a ref from RecordedModel.
	Recording Recording
}

// Caching gives each of a model's mixtures a cache of experts, as device.CachePrior describes. With a Lambda
// of 0 it changes no choice, and only counts.
type Caching struct {
	Capacity int
	Warm     [][]int32 // for each layer
	Lambda   float64
	Protect  int
	// Misses needs an entry for each of the job's sequences. The run adds to it the choices, in all layers,
	// that were not in the cache.
	Misses []int64
}

// Sequence is tokens that start from an empty state.
type Sequence struct {
	Tokens []int32 `saved:"Tokens"`
	// Scored lists the positions whose tokens are predicted, ascending from 1 or more.
	Scored []int32 `saved:"Scored"`
	// Searches, if not nil, has an entry for each model, the ref's first.
	Searches []Search `saved:"-"`
	// Best, if not nil, has an entry for each model, which Run sets to its most probable token after the
	// sequence. Ties go to the lower id.
	Best []int32 `saved:"-"`
	// Group numbers the sequences whose routing is counted together. It never falls from one sequence
	// to the next.
	Group int `saved:"Group"`
	// Uncounted leaves its routing out of its group's Counts.
	Uncounted bool `saved:"Uncounted"`
}

// Search explores one model's continuations of a sequence.
type Search interface {
	// Extend gets the log-probabilities of Job.Watched after each open branch, and returns the next
	// branches, or none to stop. At first the only branch is the sequence itself.
	Extend(logProbabilities [][]float64) []Branch
	// Bounds returns the most branches that Extend returns at once, and the most tokens that one adds.
	Bounds() (width, depth int)
	// Result encodes what a finished search found, and Restore takes that in place of searching.
	Result() []byte
	Restore(result []byte) error
}

// Branch is an open branch, by its index, with one more token.
type Branch struct {
	Parent int
	Token  int32
}

// Job is a comparison.
type Job struct {
	Models    []Model // the ref, then the coders
	Sequences []Sequence
	Watched   []int32   // the token ids that searches ask about, ascending
	Analysis  *Analysis // may be nil
	// Faulty, unless it is nil, is told of a coder that gives a NaN, and the job goes on. That coder's Measurement then
	// has a Fault, and means nothing else. It is not for a job with an Analysis.
	Faulty func(coder string, cause error)
	// Places, if the sequences are some of a larger run's, says where each stands in that.
	Places []Place

	Options

	// compute is what a wave does; nil for a comparison.
	compute func(*wave)
	// See PlanProfile. usageBytes is the size of a sequence's usage of all layers.
	traces     bool
	usageBytes int
	probes     []Probe // see PlanProbes
	// others is the number of coders in the other part of a job that was split: see planParts.
	others int
	// spareTileTokens is how many more than leastTileTokens there is room for: see widenTiles.
	spareTileTokens int
}

// Place is where a sequence stands in a whole run.
type Place struct {
	Number int
	Parity int // of its number within its group
}

// PlacesOf numbers a whole run's sequences.
func PlacesOf(sequences []Sequence) []Place {
	places, first := make([]Place, len(sequences)), 0
	for index, sequence := range sequences {
		if sequence.Group != sequences[first].Group {
			first = index
		}
		places[index] = Place{index, (index - first) % 2}
	}
	return places
}

// Measurement is what a job found out about one coder.
type Measurement struct {
	Tokens []Token `saved:"Tokens"` // in order of sequence, then position
	Layers []Layer `saved:"Layers"` // nil if the coder's layers do not correspond to the ref's
	Fault  string  `saved:"Fault"`  // see Job.Faulty
	// Uncompared says that the layers have no cosines, since the ref's outputs came from a cache without layers.
	Uncompared bool `saved:"Uncompared"`
	// Each sequence's sum of the probabilities that each model gives to ids outside the shared vocabulary.
	RefExcludedSums   []float64 `saved:"RefExcludedSums"`
	CoderExcludedSums []float64 `saved:"CoderExcludedSums"`
	// Each sequence's sum of KLDs when only the embedding, or only the final norm and the head, are the
	// coder's; nil unless an analysis attributes.
	EmbeddingKLDSums []float64 `saved:"EmbeddingKLDSums"`
	HeadKLDSums      []float64 `saved:"HeadKLDSums"`
}

// Token is one scored token.
type Token struct {
	Sequence            int32   `saved:"Sequence"`
	Position            int32   `saved:"Position"`
	KLD                 float64 `saved:"KLD"`
	RefLogProbability   float64 `saved:"RefLogProbability"`
	CoderLogProbability float64 `saved:"CoderLogProbability"`
	RefTop              int32   `saved:"RefTop"`
	CoderTop            int32   `saved:"CoderTop"`
	Rank                int32   `saved:"Rank"` // of RefTop among the coder's choices, from 1
	// RefTopProbability is never 0, so 0 stands for "not measured", as in files that were saved without it.
	RefTopProbability float32 `saved:"RefTopProbability"`
}

// Layer is one layer of a coder beside the ref's.
type Layer struct {
	// The time of both models together, and the feed-forward networks' part of it.
	Time            time.Duration `saved:"Time"`
	FeedForwardTime time.Duration `saved:"FeedForwardTime"`
	// Each sequence's sum of cosines over its tokens.
	StateCosineSums       []float64 `saved:"StateCosineSums"`
	FeedForwardCosineSums []float64 `saved:"FeedForwardCosineSums"`
	Groups                []Counts  `saved:"Groups"`
	Detail                *Detail   `saved:"Detail"` // nil unless the layer is analysed
}

// Counts is the routing of one group of sequences in one layer.
type Counts struct {
	// Selections counts the coder's choices of each expert, in the group's even and odd sequences; Predicted
	// counts those of them that the router would have made from the previous mixture's input too.
	// Each is nil where it does not apply.
	Selections [2][]int64 `saved:"Selections"`
	Predicted  [2][]int64 `saved:"Predicted"`
}

// Aligned reports whether two networks can be compared layer by layer.
func Aligned(ref, coder *blocks.Network) bool {
	sameBlocks := func(a, b blocks.Layer) bool {
		return (a.Mixer == nil) == (b.Mixer == nil) && (a.FeedForward == nil) == (b.FeedForward == nil)
	}
	return slices.EqualFunc(ref.Layers, coder.Layers, sameBlocks) && ref.Hidden == coder.Hidden &&
		ref.ComparedWidth == coder.ComparedWidth
}

// newMeasurements makes room for each coder's figures on a number of sequences.
func (j *Job) newMeasurements(count int) []Measurement {
	measurements := make([]Measurement, len(j.Models)-1)
	for index, coder := range j.Models[1:] {
		m := &measurements[index]
		m.RefExcludedSums, m.CoderExcludedSums = make([]float64, count), make([]float64, count)
		if !Aligned(j.Models[0].Network, coder.Network) {
			continue
		}
		if j.forkCount() > 0 {
			m.EmbeddingKLDSums, m.HeadKLDSums = make([]float64, count), make([]float64, count)
		}
		routed := false
		for number, layer := range coder.Network.Layers {
			row := Layer{StateCosineSums: make([]float64, count), FeedForwardCosineSums: make([]float64, count)}
			row.Groups = make([]Counts, j.Sequences[len(j.Sequences)-1].Group+1)
			if router := layer.Router(); router != nil {
				for group := range row.Groups {
					row.Groups[group] = newCounts(router.Weights.Rows, routed)
				}
				routed = true
			}
			if j.Analysis.Covers(number) {
				row.Detail = j.newDetail(&j.Models[0].Network.Layers[number], &layer, count)
			}
			m.Layers = append(m.Layers, row)
		}
	}
	return measurements
}

func newCounts(experts int, predicted bool) (counts Counts) {
	for parity := range 2 {
		counts.Selections[parity] = make([]int64, experts)
		if predicted {
			counts.Predicted[parity] = make([]int64, experts)
		}
	}
	return counts
}

// Run does the job, and returns a measurement for each coder.
func (p *Plan) Run(ctx context.Context) ([]Measurement, error) {
	if p.parts != nil {
		return p.runParts(ctx)
	}
	return p.newComparison().compare(ctx)
}

// newComparison loads and tells what an earlier attempt found.
func (p *Plan) newComparison() *runner {
	j := p.job
	r := p.newRunner("comparison")
	rest := j.scoredTokens(r.done.Count, len(j.Sequences))
	for index := range j.Models[1:] {
		// The lists of tokens are lengthened for the rest of the job, with only one of them in memory twice.
		whole := at(&r.done.Accumulator.Measurements, index)
		whole.Tokens = append(make([]Token, 0, len(whole.Tokens)+rest), whole.Tokens...)
		budget.MakeRoom(measuredBytes * int64(len(whole.Tokens)))
		whole.Uncompared = r.done.Uncompared
	}
	if r.cache.serves(span{0, len(j.Sequences)}, r.done.Uncompared) {
		j.Store.Tellf("the ref's outputs are read from %s", r.cache.Dir)
	}
	r.tellWaves()
	return r
}

func (r *runner) compare(ctx context.Context) ([]Measurement, error) {
	start := func(w *wave) accumulator {
		measurements := r.job.newMeasurements(len(w.sequences))
		for index := range measurements {
			measurements[index].Fault = r.done.Accumulator.Measurements[index].Fault
		}
		return accumulator{Measurements: measurements}
	}
	whole, err := r.run(ctx, start, (*wave).run)
	return whole.Measurements, err
}

func (j *Job) tokens(first, end int) int { return int(SizeOf(j.Sequences[first:end]...).Tokens) }

func (j *Job) scoredTokens(first, end int) int { return int(SizeOf(j.Sequences[first:end]...).Scored) }

// refVocabulary is the number of the ref's ids that some coder shares. The ref's padding does not count either.
func (j *Job) refVocabulary() (ids int) {
	for _, coder := range j.Models[1:] {
		ids = max(ids, coder.Shared)
	}
	return ids
}
