package assemble

import (
	"slices"

	"github.com/moeval/moeval/results"
)

// tokensOf returns copies of one benchmark's tokens and of their ControlKLDs.
func (in Input) tokensOf(benchmark int) (tokens []results.Token, controls []float64) {
	isOther := func(token results.Token) bool { return in.Sequences[token.Sequence].Benchmark != benchmark }
	for i, kld := range in.ControlKLDs {
		if !isOther(in.Tokens[i]) {
			controls = append(controls, kld)
		}
	}
	return slices.DeleteFunc(slices.Clone(in.Tokens), isOther), controls
}

// part returns one benchmark's measurements as a run of it alone would give them, and its share of the pass's
// tokens, by which the times are multiplied. An only benchmark keeps the Input's own tokens, which get its name.
func (in Input) part(index int) (part Input, share float64) {
	benchmark := in.Benchmarks[index]
	part = in
	part.Sequences, part.Layers = nil, slices.Clone(in.Layers)
	numbers := make([]int32, len(in.Sequences))
	own, all := 0, 0
	for i, sequence := range in.Sequences {
		all += len(sequence.IDs)
		if sequence.Benchmark == index {
			own += len(sequence.IDs)
			numbers[i] = int32(len(part.Sequences))
			part.Sequences = append(part.Sequences, sequence)
		}
	}
	if len(in.Benchmarks) > 1 {
		part.Tokens, part.ControlKLDs = in.tokensOf(index)
	}
	for i := range part.Tokens {
		token := &part.Tokens[i]
		token.Benchmark, token.Sequence = benchmark.Name, numbers[token.Sequence]
	}
	share = 1 / float64(len(in.Benchmarks))
	if all > 0 {
		share = float64(own) / float64(all)
	}
	part.WallSeconds *= share
	if len(part.Tokens) == 0 {
		part.Layers = nil
	}
	chosen := func(sums []float64) (kept []float64) {
		for i, sum := range sums {
			if in.Sequences[i].Benchmark == index {
				kept = append(kept, sum)
			}
		}
		return kept
	}
	for i := range part.Layers {
		layer := &part.Layers[i]
		layer.Seconds, layer.FeedForwardSeconds = share*layer.Seconds, share*layer.FeedForwardSeconds
		layer.StateCosineSums, layer.MoECosineSums = chosen(layer.StateCosineSums), chosen(layer.MoECosineSums)
	}
	return part, share
}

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
	return sum(tokens, everyToken).divergence(seed)
}

func everyToken(results.Token) bool { return true }
