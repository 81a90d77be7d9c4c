package assemble

import (
	"slices"

	"github.com/moeval/moeval/results"
)

// Outline returns a document with the keys and nulls that Document will give, and meaningless numbers, so
// that gates can be checked before the long work. It needs only Protocol, Coder, Ref, Sequences, the
// number of Problems, and each layer's MoE and Tiers.
func Outline(in Input) (results.Document, error) {
	// Running the real code on made-up measurements keeps the two from drifting apart.
	const length = 12 // enough tokens for every standard error and a full list of worst tokens
	in.Sequences, in.Layers = slices.Clone(in.Sequences), slices.Clone(in.Layers)
	in.Tokens, in.WallSeconds = nil, 1
	in.Decode = func([]int32) string { return "" }
	in.Coder.ExcludedMass, in.Ref.ExcludedMass = new(0.0), new(0.0)
	ids := make([]int32, length)
	for i := range in.Sequences {
		in.Sequences[i].IDs = ids
		for position := int32(1); position < length; position++ {
			loss := float64(position)
			in.Tokens = append(in.Tokens, results.Token{
				Sequence: int32(i), Position: position, Domain: in.Sequences[i].Domain,
				KLD: 1, RefLogProb: -loss, CoderLogProb: -loss, Rank: 1,
			})
		}
	}
	sums := make([]float64, len(in.Sequences))
	for i, layer := range in.Layers {
		in.Layers[i] = Layer{MoE: layer.MoE, FeedForwardSeconds: 1, StateCosineSums: sums, MoECosineSums: sums}
		if layer.MoE {
			counts := [2][]int64{{1}, {int64(min(len(in.Sequences)-1, 1))}}
			in.Layers[i].Selections, in.Layers[i].Predicted = counts, counts
		}
		if len(layer.Tiers) > 0 {
			in.Layers[i].Tiers = layer.Tiers[:1]
		}
	}
	answers := make([]Answer, 3)
	in.Problems = slices.Repeat([]Problem{{Ref: answers, Coder: answers}}, len(in.Problems))
	document, _, err := Document(in)
	return document, err
}
