package assemble

import (
	"slices"

	"github.com/moeval/moeval/results"
)

// headline returns the measurements that a block's own figures are of. In AIME's probe those are the problems,
// which come before the built-in code passages. It shares the Input's tokens.
func (in Input) headline(benchmark Benchmark) Input {
	count := len(benchmark.Problems)
	if count == 0 || count >= len(in.Sequences) {
		return in
	}
	in.Sequences, in.Tokens, in.Layers = in.Sequences[:count], FirstSequences(in.Tokens, count), slices.Clone(in.Layers)
	if len(in.ControlKLDs) > 0 {
		in.ControlKLDs = in.ControlKLDs[:len(in.Tokens)]
	}
	for i := range in.Layers {
		layer := &in.Layers[i]
		layer.StateCosineSums, layer.MoECosineSums = layer.StateCosineSums[:count], layer.MoECosineSums[:count]
	}
	return in
}

// FirstSequences returns those of one benchmark's tokens that belong to its first so many sequences.
func FirstSequences(tokens []results.Token, count int) []results.Token {
	end := slices.IndexFunc(tokens, func(token results.Token) bool { return int(token.Sequence) >= count })
	if end < 0 {
		return tokens
	}
	return tokens[:end]
}

// Divergence computes what a block says of some tokens, which must not be none. seed is the bootstrap's.
func Divergence(tokens []results.Token, seed uint64) *results.Divergence {
	block := results.Block{Divergence: &results.Divergence{}}
	addDivergence(&block, Input{Tokens: tokens, Seed: seed}, sum(tokens, everyToken))
	return block.Divergence
}

func everyToken(results.Token) bool { return true }

// countsOnly reports whether the routing counts leave out every sequence beyond the headline's.
func (in Input) countsOnly(headline Input) bool {
	isCounted := func(sequence Sequence) bool { return !sequence.Uncounted }
	return !slices.ContainsFunc(in.Sequences[len(headline.Sequences):], isCounted)
}
