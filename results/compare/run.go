package compare

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/moeval/moeval/metrics"
	"github.com/moeval/moeval/results"
	"github.com/moeval/moeval/results/assemble"
	"github.com/moeval/moeval/results/ordered"
)

// run is one coder's result on one benchmark, with what is needed to match and pair it.
type run struct {
	entry     Entry
	benchmark string
	document  results.Document
	block     *results.Block
	record    *results.Run // nil for a bare document

	// A sum for each sequence is all that is kept of the tokens, so that many long runs fit in memory.
	sequences []metrics.Cluster
	tokens    string // a digest of the scored tokens' places and ids; empty without them
	problems  []problem
}

// problem is a row of any benchmark. Scores run from 0 to 1.
type problem struct {
	results.Problem
	task, edition string // LongBench's
	part          string // the task or difficulty whose score the problem is in

	ref, coder *float64
	delta      *float64 // nil unless both models were scored on it
	agreement  float64  // the share of those samples with the same answer
}

// Add takes a run that is in memory. source is the folder in which it is saved.
func (in *Inputs) Add(content results.Folder, source string) error {
	text, err := ordered.Marshal(content.Document)
	if err != nil {
		return err
	}
	in.sources = appendNew(in.sources, source)
	content.Document.FormatVersion = results.FormatVersion
	return in.addRuns(content, keysOf(text), source, &content.Run)
}

func (in *Inputs) addRuns(content results.Folder, document keys, source string, record *results.Run) error {
	blocks := content.Document.Blocks()
	if len(blocks) == 0 {
		return errors.New("holds no benchmark's results")
	}
	for _, block := range blocks {
		r := &run{
			benchmark: content.Document.Benchmark(block), document: content.Document, block: block, record: record,
		}
		r.problems = problemsOf(r.document, r.benchmark)
		r.countAgreement(content.Samples)
		if err := r.fillEntry(keysOf(document[blockKeys[r.benchmark]]), source); err != nil {
			return fmt.Errorf("is damaged: in %s, %w", blockKeys[r.benchmark], err)
		}
		r.entry.Caveats = caveatsOf(document, record, r.document.Model)
		tokens := r.headlineTokens(content.Tokens)
		r.sumTokens(tokens)
		r.entry.ByPosition, r.entry.ByConfidence = block.ByPosition, block.ByConfidence
		if block.ByPosition == nil { // an earlier release's run has the positions only among its tokens
			r.entry.ByPosition = assemble.ByPosition(tokens)
		}
		if r.mixesPassages() {
			in.separatePassages(r, tokens)
		}
		in.runs = append(in.runs, r)
	}
	return nil
}

// sumTokens relies on a sequence's tokens standing together.
func (r *run) sumTokens(tokens []results.Token) {
	digest, last := sha256.New(), int32(0)
	var row []byte
	for _, token := range tokens {
		if r.sequences == nil || token.Sequence != last {
			r.sequences, last = append(r.sequences, metrics.Cluster{}), token.Sequence
		}
		sequence := &r.sequences[len(r.sequences)-1]
		sequence.Sum, sequence.Count = sequence.Sum+token.KLD, sequence.Count+1
		row = row[:0]
		for _, number := range [...]int32{token.Sequence, token.Position, token.Token} {
			row = binary.AppendVarint(row, int64(number))
		}
		digest.Write(row)
	}
	if r.sequences != nil {
		r.tokens = string(digest.Sum(nil))
	}
}

func problemsOf(document results.Document, benchmark string) (problems []problem) {
	for _, row := range document.Problems(benchmark) {
		p := problem{Problem: row, part: strings.ToLower(row.Group)}
		if benchmark == results.LongBench {
			p.task, p.part, p.edition = row.Group, row.Group, editionOf(row.Group)
		}
		if outcome := row.Outcome; outcome != nil {
			p.ref, p.coder, p.delta = outcome.ScoreRef, outcome.ScoreCoder, outcome.Delta
			p.agreement = agreementOf(row)
		}
		problems = append(problems, p)
	}
	return problems
}

// editionOf goes by the name of a LongBench task.
func editionOf(task string) string {
	switch {
	case task == "v2":
		return "v2"
	case strings.HasSuffix(task, "_e"):
		return "e"
	}
	return "v1"
}
