package evals

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/evals/experts"
	"github.com/moeval/moeval/evals/longrun"
	"github.com/moeval/moeval/evals/prune"
	"github.com/moeval/moeval/results/assemble"
)

// fill makes a shard's part of a comparison.
func (c *Comparison) fill(part *longrun.Part, d *draft, numbers []int) (err error) {
	*part = longrun.Part{
		Shard: c.settings.Long.Shard, Numbers: numbers, Seconds: d.seconds, Warnings: d.warnings,
		Domains: d.work.Domains, Measurements: d.measurements, Pieces: map[int32][]byte{},
	}
	note := func(ids ...int32) {
		for _, id := range ids {
			if _, known := part.Pieces[id]; !known {
				part.Pieces[id] = c.lineup.Tokenizer.Piece(id)
			}
		}
	}
	for _, sequence := range d.work.Sequences {
		part.Sequences = append(part.Sequences, stream.Sequence{
			Tokens: sequence.Tokens, Scored: sequence.Scored, Group: sequence.Group, Uncounted: sequence.Uncounted,
		})
		note(sequence.Tokens...)
	}
	for _, measurement := range d.measurements {
		for _, token := range measurement.Tokens {
			note(token.RefTop, token.CoderTop)
		}
	}
	part.Comparison, err = json.Marshal(d)
	return err
}

// Merge joins all the shards of one run, in their order, which the caller has checked.
//
// Its types are internal: they serve moeval's command, and their members may change.
func Merge(ctx context.Context, parts []longrun.Part, threads int) (merged longrun.Merged, err error) {
	parts = unlessAllMeasured(parts)
	var numbers []int
	seconds := 0.0
	for _, part := range parts {
		numbers, seconds = append(numbers, part.Numbers...), seconds+part.Seconds
		for _, warning := range part.Warnings {
			if !slices.Contains(merged.Warnings, warning) {
				merged.Warnings = append(merged.Warnings, warning)
			}
		}
	}
	// A problem to which the ref wrote nothing has a number and no sequence.
	slices.Sort(numbers)
	for _, part := range parts {
		for index, number := range part.Numbers {
			part.Numbers[index], _ = slices.BinarySearch(numbers, number)
		}
	}
	switch {
	case parts[0].Sweep != nil:
		if merged.Sweep, err = prune.Merge(parts); err == nil {
			merged.Sweep.Warnings = merged.Warnings
		}
	case parts[0].Profiling != nil:
		if merged.Routing, merged.Profile, err = experts.Merge(ctx, parts, threads); err == nil {
			merged.Routing.WallSeconds = seconds
		}
	default:
		var d *draft
		if d, err = joinDrafts(parts, len(numbers)); err == nil {
			d.seconds, d.warnings = seconds, merged.Warnings
			merged.Folders, err = d.assemble()
		}
	}
	return merged, err
}

// unlessAllMeasured takes the divergence out of every shard if one could not measure its own, which that one's
// warning says. The scores stay.
func unlessAllMeasured(parts []longrun.Part) []longrun.Part {
	failed := func(part longrun.Part) bool { return slices.ContainsFunc(part.Warnings, saysUnmeasured) }
	if !slices.ContainsFunc(parts, failed) {
		return parts
	}
	parts = slices.Clone(parts)
	for index := range parts {
		parts[index].Numbers = nil
		parts[index].Measurements = make([]stream.Measurement, len(parts[index].Measurements))
	}
	return parts
}

func joinDrafts(parts []longrun.Part, sequences int) (*draft, error) {
	whole, pieces := new(draft), map[int32][]byte{}
	if err := json.Unmarshal(parts[0].Comparison, whole); err != nil {
		return nil, err
	}
	whole.measurements = make([]stream.Measurement, len(parts[0].Measurements))
	whole.work.Sequences, whole.work.Domains = make([]stream.Sequence, sequences), make([]string, sequences)
	for _, part := range parts {
		var own draft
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
				takeProblems(&whole.Inputs[coder].Benchmarks[group], benchmark, func(problem int) bool { return part.Shard.Owns(own.Firsts[group] + problem) })
			}
		}
		for id, piece := range part.Pieces {
			pieces[id] = piece
		}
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
	if g := whole.Generation; g != nil {
		take(g.Attempts, part.Generation.Attempts, owns)
		g.Sandbox = slices.DeleteFunc(g.Sandbox, func(layer string) bool { return !slices.Contains(part.Generation.Sandbox, layer) })
	}
}

func take[T any](whole, part []T, owns func(int) bool) {
	for index, value := range part {
		if owns(index) {
			whole[index] = value
		}
	}
}
