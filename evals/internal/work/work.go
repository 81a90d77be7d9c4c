// Package work is what an evaluation hands to the paired runner.
package work

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/engine/stream"
	"github.com/moeval/moeval/internal/results/assemble"
	"github.com/moeval/moeval/results"
)

// Source is a file of data, or datasets.Sample, with the domain under which it is reported.
type Source struct{ Domain, Path string }

// Request is what an evaluation needs in order to make its sequences.
type Request struct {
	Tokenizer lineup.Tokenizer
	Models    int // the ref and the coders
	// Vocabulary is the number of ids that every model can read and write.
	Vocabulary int
	// Context is the length that the user asked for, and ModelContext the models' limit; 0 if none.
	Context, ModelContext int
	Limit                 int // sequences or problems of each source; 0 for all
}

// Work is the sequences of an evaluation, and what the result says about them.
type Work struct {
	Sequences []stream.Sequence
	Domains   []string // of each sequence
	Watched   []int32  // see stream.Job
	Study     *stream.Study

	Protocol string
	Context  int // as resolved
	Data     []results.DataFingerprint
	Warnings []string

	// Benchmarks give each benchmark's graded problems once the sequences have run. A coder counts from 1.
	// A benchmark is appended after its sequences, whose Group is then its index. kld has none.
	Benchmarks []func(coder int) assemble.Benchmark
}

// Add appends a sequence in which the tokens that scored accepts are scored, but never the first.
// It reports whether there were any; if not, the sequence is left out.
func (w *Work) Add(domain string, tokens []int32, scored func(position int) bool) bool {
	sequence := stream.Sequence{Tokens: tokens, Group: len(w.Benchmarks)}
	for position := 1; position < len(tokens); position++ {
		if scored(position) {
			sequence.Scored = append(sequence.Scored, int32(position))
		}
	}
	if sequence.Scored == nil {
		return false
	}
	w.Sequences, w.Domains = append(w.Sequences, sequence), append(w.Domains, domain)
	return true
}

// Token makes a measured token a row of the results.
func (w *Work) Token(token stream.Token) results.Token {
	return results.Token{
		Sequence: token.Sequence, Position: token.Position, Domain: w.Domains[token.Sequence],
		Token: w.Sequences[token.Sequence].Tokens[token.Position], KLD: token.KLD,
		RefLogProb: token.RefLogProbability, CoderLogProb: token.CoderLogProbability,
		RefTop1: token.RefTop, CoderTop1: token.CoderTop, Rank: token.Rank,
	}
}

// Everything scores every position.
func Everything(int) bool { return true }

// Record notes a source with a fingerprint of its content as it was understood, so that two savings of
// the same data agree.
func (w *Work) Record(source Source, content any) {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", content)
	w.Data = append(w.Data, results.DataFingerprint{Domain: source.Domain, Source: source.Path, Fingerprint: fmt.Sprintf("%x", digest.Sum(nil))})
}

// Warnf adds a warning.
func (w *Work) Warnf(format string, arguments ...any) {
	if warning := fmt.Sprintf(format, arguments...); !slices.Contains(w.Warnings, warning) {
		w.Warnings = append(w.Warnings, warning)
	}
}

// DropMiddle shortens a prompt to limit tokens, keeping its start and the place of the answer.
func DropMiddle(tokens []int32, limit int) ([]int32, bool) {
	if len(tokens) <= limit {
		return tokens, false
	}
	return slices.Concat(tokens[:limit/2], tokens[len(tokens)-(limit-limit/2):]), true
}

// Prefix returns what begins each sequence of plain text: BOS, if the tokenizer asks for it.
func Prefix(tokenizer lineup.Tokenizer) []int32 {
	if id, add := tokenizer.BOS(); add {
		return []int32{id}
	}
	return nil
}
