package assemble

import (
	"slices"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
)

// Outline returns a document with the keys and nulls that Folder will give, and meaningless numbers, so
// that gates can be checked before the long work. It needs Protocol, TopK, Coder, Ref, each layer's MoE and
// Tiers, the Sequences without their IDs, and the problems without answers or scores. In generate mode, give
// a sequence for each problem if divergence will be measured. DifferingSettings are taken to get their effect
// measured, unless a server takes part.
func Outline(in Input) (results.Document, error) {
	// Running the real code on made-up measurements keeps the two from drifting apart.
	const length = 12 // enough tokens for every standard error and a full list of worst tokens
	in.Sequences, in.Layers = slices.Clone(in.Sequences), slices.Clone(in.Layers)
	in.Benchmarks = slices.Clone(in.Benchmarks)
	in.Tokens, in.WallSeconds = nil, 1
	if len(in.Benchmarks) == 0 { // as for kld, which has no rows for its sequences, so a few of each domain will do
		counts := map[string]int{}
		in.Sequences = slices.DeleteFunc(in.Sequences, func(sequence Sequence) bool {
			counts[sequence.Domain]++
			return counts[sequence.Domain] > fewSequences
		})
	}
	in.Decode = func([]int32) string { return "" }
	if in.TopK == 0 {
		in.Coder.ExcludedMass, in.Ref.ExcludedMass = new(0.0), new(0.0)
	}
	ids, sequences := make([]int32, length), map[int]int{}
	for i := range in.Sequences {
		in.Sequences[i].IDs, in.Sequences[i].Prompt = ids, 0
		sequences[in.Sequences[i].Benchmark]++
		for position := int32(1); position < length; position++ {
			loss := float64(position)
			in.Tokens = append(in.Tokens, results.Token{
				Sequence: int32(i), Position: position, Domain: in.Sequences[i].Domain,
				KLD: 1, RefLogProb: -loss, CoderLogProb: -loss, Rank: 1,
			})
		}
	}
	in.ControlKLDs = nil
	if len(in.DifferingSettings) > 0 && in.TopK == 0 {
		in.ControlKLDs = make([]float64, len(in.Tokens))
	}
	var routing []Routing
	for i := range max(1, len(in.Benchmarks)) {
		counts := [2][]int64{{1}, {int64(min(sequences[i]-1, 1))}}
		routing = append(routing, Routing{counts, counts})
	}
	sums := make([]float64, len(in.Sequences))
	for i, layer := range in.Layers {
		in.Layers[i] = Layer{
			MoE: layer.MoE, FeedForwardSeconds: 1, StateCosineSums: sums, MoECosineSums: sums, Routing: routing,
			Tiers: layer.Tiers[:min(1, len(layer.Tiers))], Detail: layer.Detail, NoFeedForward: layer.NoFeedForward,
		}
	}
	for i := range in.Benchmarks {
		benchmark := &in.Benchmarks[i]
		answers := make([]Answer, 3)
		problem := Problem{Ref: answers, Coder: answers, ProbeContext: "problem"}
		benchmark.Problems = slices.Repeat([]Problem{problem}, len(benchmark.Problems))
		if benchmark.Generation != nil {
			benchmark.Generation = outlineGeneration(*benchmark.Generation)
		}
	}
	folder, err := Folder(in)
	for _, block := range folder.Document.Blocks() {
		if block.Divergence != nil { // which bins have tokens depends on the data, so a gate may name any
			bin := []results.Bin{{MeanKLDCI: new(metrics.Interval)}}
			block.ByPosition = slices.Repeat(bin, mostPositionBins)
			block.ByConfidence = slices.Repeat(bin, len(confidenceEdges)-1)
		}
	}
	return folder.Document, err
}

func outlineGeneration(g Generation) *Generation {
	g.Attempts = slices.Clone(g.Attempts)
	for i, attempt := range g.Attempts {
		responses := func(token int32) (list []Response) {
			for sample := range max(1, g.Samples, len(attempt.Ref)) {
				answer := string(rune('0' + sample%3))
				list = append(list, Response{
					Extracted: answer, Tokens: []int32{token}, PromptTokens: 1, CompletionTokens: 1,
				})
			}
			return list
		}
		g.Attempts[i].Ref, g.Attempts[i].Coder = responses(0), responses(1)
	}
	for _, list := range []*[]Reported{&g.Tasks, &g.Categories, &g.Headlines} {
		*list = slices.Clone(*list)
		for i := range *list {
			(*list)[i].Ref, (*list)[i].Coder = nil, nil
		}
	}
	return &g
}
