package task

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
)

// This file is what an evaluation hands to the paired runner.

// Request is what an evaluation needs in order to make its sequences.
type Request struct {
	Settings
	Tokenizer llm.Tokenizer
	// Vocabulary is the number of ids that every model can read and write.
	Vocabulary   int
	ModelContext int // the models' limit; 0 if none
	// Words asks for the Passages of chats, which serve to find overlap with a calibration text.
	Words bool
}

// Work is the sequences of an evaluation, and what the result says about them.
type Work struct {
	Sequences []stream.Sequence
	Domains   []string // of each sequence
	Watched   []int32  // see stream.Job
	Analysis  *stream.Analysis
	// Omitted is what the budget had no room for. Unless it is nothing, the work is only for planning.
	Omitted stream.Size

	Context int // as resolved
	Data    []results.DataFingerprint

	Warnings []string

	// Benchmarks give each benchmark's graded problems once the sequences have run. A coder counts from 1.
	// A benchmark is appended after its sequences, whose Group is then its index. kld has none.
	Benchmarks []func(coder int) assemble.Benchmark

	words    map[int][]int32 // by sequence, where those are not its tokens
	counting []int32         // 0, 1, 2 and so on, from which unbroken runs of scored positions are taken
	most     stream.Size     // the tokens, and the scored tokens, of any one sequence
}

// Add appends a sequence in which the tokens that scored accepts are scored, but never the first.
// It reports whether there were any; if not, the sequence is left out.
func (w *Work) Add(domain string, tokens []int32, scored func(position int) bool) bool {
	sequence := w.Sequence(tokens, scored)
	if sequence.Scored == nil {
		return false
	}
	w.Append(domain, sequence, nil)
	return true
}

// Sequence makes what Add would append. Its Scored is nil if there are no such tokens, and must not be changed.
func (w *Work) Sequence(tokens []int32, scored func(position int) bool) stream.Sequence {
	sequence := stream.Sequence{Tokens: tokens, Group: len(w.Benchmarks)}
	first, last, count := 0, 0, 0
	for position := 1; position < len(tokens); position++ {
		if scored(position) {
			first, last, count = cmp.Or(first, position), position, count+1
		}
	}
	if count == 0 {
		return sequence
	}
	if count == last+1-first {
		for len(w.counting) <= last {
			w.counting = append(w.counting, int32(len(w.counting)))
		}
		sequence.Scored = w.counting[first : last+1 : last+1]
		return sequence
	}
	for position := first; position <= last; position++ {
		if scored(position) {
			sequence.Scored = append(sequence.Scored, int32(position))
		}
	}
	sequence.Scored = slices.Clone(sequence.Scored) // without its spare room
	return sequence
}

// Append adds a sequence. words, unless nil, is what it says apart from a chat template's own text.
func (w *Work) Append(domain string, sequence stream.Sequence, words []int32) {
	if words != nil {
		if w.words == nil {
			w.words = map[int][]int32{}
		}
		w.words[len(w.Sequences)] = words
	}
	size := stream.SizeOf(sequence)
	w.most.Tokens, w.most.Scored = max(w.most.Tokens, size.Tokens), max(w.most.Scored, size.Scored)
	w.Sequences, w.Domains = append(w.Sequences, sequence), append(w.Domains, domain)
}

// KeepAlternate drops every other sequence, and keeps the first if first is 0, or else the second.
func (w *Work) KeepAlternate(first int) {
	sequences, domains, words := w.Sequences, w.Domains, w.words
	w.Sequences, w.Domains, w.words = nil, nil, nil
	for index := first; index < len(sequences); index += 2 {
		w.Append(domains[index], sequences[index], words[index])
	}
}

// Outdoes reports whether a sequence has more tokens, or more scored ones, than any so far.
func (w *Work) Outdoes(sequence stream.Sequence) bool {
	size := stream.SizeOf(sequence)
	return size.Tokens > w.most.Tokens || size.Scored > w.most.Scored
}

// SequenceBytes is the memory of a sequence without its tokens, in lists that have room to grow.
const SequenceBytes = 224

// HeldBytes is the memory that a Work takes for a sequence.
func HeldBytes(sequence stream.Sequence) int64 {
	count := cap(sequence.Tokens)
	if scored := sequence.Scored; int(scored[len(scored)-1]-scored[0]) >= len(scored) {
		count += cap(scored)
	}
	return SequenceBytes + 4*int64(count)
}

// Passages yields what each sequence says: its tokens, or for a chat, those of its messages alone. It leaves out
// the Uncounted sequences, which are in no headline.
func (w *Work) Passages() iter.Seq[[]int32] { return w.passages(false) }

// UncountedPassages yields what Passages leaves out.
func (w *Work) UncountedPassages() iter.Seq[[]int32] { return w.passages(true) }

func (w *Work) passages(uncounted bool) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		for index, sequence := range w.Sequences {
			words, isChat := w.words[index]
			if !isChat {
				words = sequence.Tokens
			}
			if sequence.Uncounted == uncounted && !yield(words) {
				return
			}
		}
	}
}

// Token makes a measured token a row of the results.
func (w *Work) Token(token stream.Token) results.Token {
	return results.Token{
		Sequence: token.Sequence, Position: token.Position, Domain: w.Domains[token.Sequence],
		Token: w.Sequences[token.Sequence].Tokens[token.Position], KLD: token.KLD,
		RefLogProb: token.RefLogProbability, CoderLogProb: token.CoderLogProbability,
		RefTop1: token.RefTop, CoderTop1: token.CoderTop, Rank: token.Rank, RefTop1Prob: token.RefTopProbability,
	}
}

// Everything scores every position.
func Everything(int) bool { return true }

// Record notes a source with a fingerprint of its content as it was understood, so that two savings of
// the same data agree.
func (w *Work) Record(source Source, content any) {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q", content)
	w.Data = append(w.Data, results.DataFingerprint{
		Domain: source.Domain, Source: source.Path, Fingerprint: fmt.Sprintf("%x", digest.Sum(nil)),
	})
}

// Set is a benchmark's problems, as they were loaded.
type Set interface {
	Source() string
	Fingerprint() string
}

// DataOf identifies a benchmark's problems.
func DataOf(benchmark string, set Set) results.DataFingerprint {
	return results.DataFingerprint{Domain: benchmark, Source: set.Source(), Fingerprint: set.Fingerprint()}
}

// DataSource names each source once.
func (w *Work) DataSource() string {
	var sources []string
	for _, data := range w.Data {
		if !slices.Contains(sources, data.Source) {
			sources = append(sources, data.Source)
		}
	}
	return strings.Join(sources, ", ")
}

// TokenFingerprint covers the ids, where sequences end, and which tokens are scored.
func (w *Work) TokenFingerprint() string {
	digest := sha256.New()
	for _, sequence := range w.Sequences {
		for _, list := range [][]int32{sequence.Tokens, sequence.Scored} {
			bytes := binary.LittleEndian.AppendUint32(nil, uint32(len(list)))
			for _, value := range list {
				bytes = binary.LittleEndian.AppendUint32(bytes, uint32(value))
			}
			digest.Write(bytes)
		}
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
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
func Prefix(tokenizer llm.Tokenizer) []int32 {
	if id, add := tokenizer.BOS(); add {
		return []int32{id}
	}
	return nil
}
