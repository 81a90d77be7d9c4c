package assemble

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/moeval/moeval/metrics/moe"
	"github.com/moeval/moeval/results"
)

// CheckDomains refuses domain names whose keys would collide with other keys of the result. A name may
// be given more than once, or be empty.
func CheckDomains(names []string) error {
	block := results.Block{AIME: &results.AIMEScore{}, LCB: &results.LCBScore{}, Task: &results.Task{}}
	for _, name := range distinct(names) {
		if !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
			return fmt.Errorf("the domain name %q is not plain text: choose another with --data NAME=FILE", name)
		}
		block.Domains = append(block.Domains, results.Domain{Name: name})
	}
	if _, err := block.MarshalJSON(); err != nil {
		return fmt.Errorf("a domain's name is taken (%w in the result): choose another with --data NAME=FILE", err)
	}
	return nil
}

// CheckTiers refuses shares of hot and warm experts that cannot be. Nil stands for the usual ones.
func CheckTiers(percents *[2]float64) error {
	if p := percents; p != nil && !(p[0] >= 0 && p[1] >= 0 && p[0]+p[1] <= 100) {
		return fmt.Errorf("tiers of %v and %v %% are impossible: give two shares that add up to 100 or less",
			p[0], p[1])
	}
	return nil
}

// distinct returns the names that are not empty, in order of first appearance.
func distinct(names []string) (kept []string) {
	for _, name := range names {
		if name != "" && !slices.Contains(kept, name) {
			kept = append(kept, name)
		}
	}
	return kept
}

func domainNames(sequences []Sequence) []string {
	names := make([]string, len(sequences))
	for i, sequence := range sequences {
		names[i] = sequence.Domain
	}
	return distinct(names)
}

// check refuses measurements that do not fit each other, which would otherwise give wrong numbers quietly.
func check(in Input) error {
	if err := checkBenchmarks(in); err != nil {
		return err
	}
	switch {
	case in.Decode == nil && len(in.Tokens) > 0:
		return errors.New("the measurements came without a way to decode tokens")
	case in.TopK != 0 && in.TopK < 5:
		return fmt.Errorf(
			"%d log-probabilities a token are too few for top-5 agreement: let the server give at least 5", in.TopK)
	case in.TopK != 0 && len(in.Layers) > 0:
		return errors.New("a server's log-probabilities cannot come with layers")
	}
	if err := CheckTiers(in.TierPercents); err != nil {
		return err
	}
	if err := CheckDomains(domainNames(in.Sequences)); err != nil {
		return err
	}
	if err := checkControl(in); err != nil {
		return fmt.Errorf("%s: %w", in.Coder.Name, err)
	}
	for i, token := range in.Tokens {
		if err := checkToken(in, i); err != nil {
			return fmt.Errorf("%s, sequence %d, position %d: %w", in.Coder.Name, token.Sequence, token.Position, err)
		}
	}
	for i, layer := range in.Layers {
		if err := checkCosines(layer, in.Sequences); err != nil {
			return fmt.Errorf("%s, layer %d: %w", in.Coder.Name, i, err)
		}
	}
	return nil
}

func checkBenchmarks(in Input) error {
	for i, b := range in.Benchmarks {
		answers, code, generates := len(b.Problems) > 0, len(b.CodeProblems) > 0, b.Generation != nil
		fits := map[string]bool{
			results.KLD:           !answers && !code && !generates,
			results.AIME2025:      !code && answers != generates,
			results.LiveCodeBench: !answers && code != generates,
			results.LongBench:     !answers && !code && generates,
		}
		switch {
		case !fits[b.Name]:
			return fmt.Errorf("the benchmark %q is unknown, or lacks problems of its own kind", b.Name)
		case slices.ContainsFunc(in.Benchmarks[:i], func(other Benchmark) bool { return other.Name == b.Name }):
			return fmt.Errorf("the benchmark %s is given twice", b.Name)
		}
	}
	for i, sequence := range in.Sequences {
		if sequence.Benchmark < 0 || sequence.Benchmark >= len(in.Benchmarks) {
			return fmt.Errorf("sequence %d belongs to no benchmark", i)
		}
	}
	return nil
}

// checkPart checks what can only be seen in one benchmark's share of the measurements.
func checkPart(in Input, index int) error {
	benchmark := in.Benchmarks[index]
	own := slices.ContainsFunc(in.Layers, func(layer Layer) bool { return len(layer.Tiers) > 0 })
	for i, layer := range in.Layers {
		if err := checkRouting(layer, index, own); err != nil {
			return fmt.Errorf("%s, layer %d: %w", in.Coder.Name, i, err)
		}
	}
	if benchmark.Generation != nil {
		return checkGeneration(in, benchmark)
	}
	if benchmark.Replies != nil && len(in.Tokens) == 0 {
		return errors.New("no token was scored: the ref's replies are all empty")
	}
	if len(in.headline(benchmark).Tokens) == 0 {
		return errors.New("no token was scored: the data needs a sequence of two tokens or more")
	}
	return nil
}

func checkControl(in Input) error {
	switch {
	case len(in.ControlKLDs) == 0:
		return nil
	case len(in.DifferingSettings) == 0:
		return errors.New("the effect of its settings was measured, but none differs")
	case len(in.ControlKLDs) != len(in.Tokens):
		return fmt.Errorf("the effect of its settings was measured on %d of %d tokens",
			len(in.ControlKLDs), len(in.Tokens))
	}
	at := slices.IndexFunc(in.ControlKLDs, func(kld float64) bool { return !finite(kld) })
	if at >= 0 {
		return fmt.Errorf("at sequence %d, position %d, the ref's weights under its settings have a KLD of %v",
			in.Tokens[at].Sequence, in.Tokens[at].Position, in.ControlKLDs[at])
	}
	return nil
}

func checkToken(in Input, index int) error {
	token := in.Tokens[index]
	if token.Sequence < 0 || int(token.Sequence) >= len(in.Sequences) {
		return errors.New("there is no such sequence")
	}
	sequence := in.Sequences[token.Sequence]
	if index > 0 {
		last := in.Tokens[index-1]
		if last.Sequence > token.Sequence || last.Sequence == token.Sequence && last.Position >= token.Position {
			return errors.New("the scored tokens are out of order")
		}
	}
	switch {
	case token.Position < 1 || int(token.Position) >= len(sequence.IDs) || sequence.IDs[token.Position] != token.Token:
		return fmt.Errorf("the sequence has no token %d to score there", token.Token)
	case int(token.Position) < sequence.Prompt:
		return errors.New("a token of the prompt was scored")
	case token.Domain != sequence.Domain:
		return fmt.Errorf("the token's domain is %q and its sequence's %q", token.Domain, sequence.Domain)
	case !finite(token.KLD) || !finite(token.RefLogProb) || !finite(token.CoderLogProb):
		return fmt.Errorf("the KLD is %v and the log-probabilities are %v (ref) and %v (coder)",
			token.KLD, token.RefLogProb, token.CoderLogProb)
	case !(token.RefTop1Prob >= 0 && token.RefTop1Prob <= 1):
		return fmt.Errorf("the ref's top token has the probability %v", token.RefTop1Prob)
	case token.Rank < 0 || token.Rank == 0 && in.TopK == 0 || (token.Rank == 1) != (token.RefTop1 == token.CoderTop1):
		return fmt.Errorf("rank %d does not fit the top tokens %d and %d", token.Rank, token.RefTop1, token.CoderTop1)
	}
	return nil
}

func checkCosines(layer Layer, sequences []Sequence) error {
	for _, sums := range [][]float64{layer.StateCosineSums, layer.MoECosineSums} {
		if len(sums) != len(sequences) {
			return fmt.Errorf("there are cosines for %d of %d sequences", len(sums), len(sequences))
		}
		for i, sum := range sums {
			const rounding = 1.0001
			if length := len(sequences[i].IDs); !(math.Abs(sum) <= rounding*float64(length)) {
				return fmt.Errorf("the cosines of sequence %d, of %d tokens, add up to %v", i, length, sum)
			}
		}
	}
	return nil
}

func checkRouting(layer Layer, benchmark int, ownTiers bool) error {
	if !layer.MoE {
		return nil
	}
	if benchmark >= len(layer.Routing) {
		return fmt.Errorf("there are routing counts for only %d benchmarks", len(layer.Routing))
	}
	routing := layer.Routing[benchmark]
	experts := len(routing.Selections[0])
	if total(routing.Selections[0])+total(routing.Selections[1]) == 0 {
		return errors.New("no expert was counted as chosen")
	}
	for half, counts := range routing.Selections {
		predicted := routing.Predicted[half]
		if len(counts) != experts && len(counts) > 0 || len(predicted) != len(counts) && len(predicted) > 0 {
			return errors.New("the routing counts differ in their number of experts")
		}
		for expert, count := range predicted {
			if count > counts[expert] {
				return fmt.Errorf("expert %d was rightly predicted more often than it was chosen", expert)
			}
		}
	}
	unknown := func(tier uint8) bool { return tier < moe.Hot || tier > moe.Cold }
	if ownTiers && (len(layer.Tiers) != experts || slices.ContainsFunc(layer.Tiers, unknown)) {
		return fmt.Errorf("expert_tiers must give 1, 2 or 3 for each of the %d experts", experts)
	}
	return nil
}

func finite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }
