package evals

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// part is what a shard saves of its findings.
func (f *findings) part(shard task.Shard, tokenizer llm.Tokenizer) (part *task.Part, err error) {
	part = &task.Part{
		Shard: shard, Numbers: f.numbers, Seconds: f.seconds, Warnings: f.warnings, Unmeasured: f.unmeasured,
		Domains: f.work.Domains, Measurements: f.measurements, Pieces: map[int32][]byte{},
	}
	note := func(ids ...int32) {
		for _, id := range ids {
			if _, known := part.Pieces[id]; !known {
				part.Pieces[id] = tokenizer.Piece(id)
			}
		}
	}
	for _, sequence := range f.work.Sequences {
		part.Sequences = append(part.Sequences, stream.Sequence{
			Tokens: sequence.Tokens, Scored: sequence.Scored, Group: sequence.Group, Uncounted: sequence.Uncounted,
		})
		note(sequence.Tokens...)
	}
	for _, measurement := range f.measurements {
		for _, token := range measurement.Tokens {
			note(token.RefTop, token.CoderTop)
		}
	}
	part.Comparison, err = json.Marshal(f)
	return part, err
}

// Merge joins a comparison's shards into what its Run would have returned.
func Merge(parts task.Parts) ([]results.Folder, error) {
	unmeasured := slices.ContainsFunc(parts, isUnmeasured)
	if unmeasured {
		parts = withoutDivergence(parts)
	}
	var numbers []int
	for _, part := range parts {
		numbers = append(numbers, part.Numbers...)
	}
	// A problem to which the ref wrote nothing has a number and no sequence.
	slices.Sort(numbers)
	for _, part := range parts {
		for index, number := range part.Numbers {
			part.Numbers[index], _ = slices.BinarySearch(numbers, number)
		}
	}
	whole, err := join(parts, len(numbers))
	if err != nil {
		return nil, err
	}
	whole.unmeasured = unmeasured
	return whole.assemble()
}

// isUnmeasured also knows the shards of earlier releases, which say so only in a warning.
func isUnmeasured(part task.Part) bool {
	return part.Unmeasured || slices.ContainsFunc(part.Warnings, func(warning string) bool {
		return strings.HasPrefix(warning, "divergence is not measured, and its keys are null: ")
	})
}

// withoutDivergence leaves the shards only their scores.
func withoutDivergence(parts task.Parts) task.Parts {
	parts = slices.Clone(parts)
	for index := range parts {
		parts[index].Numbers = nil
		parts[index].Measurements = make([]stream.Measurement, len(parts[index].Measurements))
	}
	return parts
}

func join(parts task.Parts, sequences int) (*findings, error) {
	whole, pieces := &findings{seconds: parts.Seconds(), warnings: parts.Warnings()}, map[int32][]byte{}
	if err := json.Unmarshal(parts[0].Comparison, whole); err != nil {
		return nil, err
	}
	whole.measurements = make([]stream.Measurement, len(parts[0].Measurements))
	whole.work.Sequences, whole.work.Domains = make([]stream.Sequence, sequences), make([]string, sequences)
	for _, part := range parts {
		var own findings
		if err := json.Unmarshal(part.Comparison, &own); err != nil {
			return nil, err
		}
		for index, number := range part.Numbers {
			whole.work.Sequences[number], whole.work.Domains[number] = part.Sequences[index], part.Domains[index]
		}
		for model := range min(len(whole.measurements), len(part.Measurements)) {
			whole.measurements[model].Add(part.Measurements[model], part.Numbers)
		}
		for coder, input := range own.Inputs {
			if input.DifferingSettings != nil { // which a shard of the first release does not know
				whole.Inputs[coder].DifferingSettings = input.DifferingSettings
			}
			for group, benchmark := range input.Benchmarks {
				owns := func(problem int) bool { return part.Shard.Owns(own.Firsts[group] + problem) }
				takeProblems(&whole.Inputs[coder].Benchmarks[group], benchmark, owns)
			}
		}
		maps.Copy(pieces, part.Pieces)
	}
	for coder := range whole.measurements {
		whole.measurements[coder].Sort()
	}
	whole.decode = func(ids []int32) string {
		var text []byte
		for _, id := range ids {
			text = append(text, pieces[id]...)
		}
		return strings.ToValidUTF8(string(text), "\uFFFD")
	}
	return whole, nil
}

// takeProblems replaces the placeholders of the problems that a shard owns.
func takeProblems(whole *assemble.Benchmark, part assemble.Benchmark, owns func(problem int) bool) {
	take(whole.Problems, part.Problems, owns)
	take(whole.CodeProblems, part.CodeProblems, owns)
	if whole.Replies != nil {
		take(whole.Replies.Replies, part.Replies.Replies, owns)
	}
	if g := whole.Generation; g != nil {
		take(g.Attempts, part.Generation.Attempts, owns)
		g.Sandbox = slices.DeleteFunc(g.Sandbox, func(layer string) bool {
			return !slices.Contains(part.Generation.Sandbox, layer)
		})
	}
}

func take[T any](whole, part []T, owns func(int) bool) {
	for index, value := range part {
		if owns(index) {
			whole[index] = value
		}
	}
}
