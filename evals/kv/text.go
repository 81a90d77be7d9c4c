package kv

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/engine/paging"
	"github.com/moeval/moeval/evals/task"
)

// Passage is a long stretch of tokens whose last ones are scored. Every context takes its prompt from just before
// those, so the contexts are compared on the same tokens.
type Passage struct {
	tokens []int32
	scored int
	// Filler counts the first tokens, which are generated sentences.
	Filler int
}

// BuiltInCalibration returns the tokens of the sample problems, which BuiltInPassages leaves alone.
func (m *PromptMaker) BuiltInCalibration(wanted int) (tokens []int32, err error) {
	problems, err := datasets.ReadProblems(datasets.Sample)
	for _, problem := range problems {
		if len(tokens) < wanted {
			tokens = append(tokens, m.encode(problem.Statement+"\n"+problem.Solution+"\n\n")...)
		}
	}
	return tokens, err
}

// Passages cuts up to count passages that do not overlap from the start of some tokens.
func (m *PromptMaker) Passages(tokens []int32, count, longest, scored int) (passages []Passage, err error) {
	size := longest + scored
	if m.Err == nil && len(tokens) < size {
		return nil, fmt.Errorf("it has %d tokens, and a context of %d with %d scored takes %d: give a longer text",
			len(tokens), longest, scored, size)
	}
	for index := range min(count, len(tokens)/size) {
		passages = append(passages, Passage{tokens: tokens[index*size:][:size], scored: scored})
	}
	return passages, m.Err
}

// BuiltInPassages returns up to count passages, each of which ends in another of the sample's documents. The other
// documents come before it in a seeded order, and generated sentences before those, so that nothing is repeated.
func (m *PromptMaker) BuiltInPassages(count, longest, scored int) (passages []Passage, err error) {
	corpus, err := datasets.ReadCorpus(datasets.Sample)
	if err != nil {
		return nil, err
	}
	var documents [][]int32
	for _, document := range corpus.Documents {
		documents = append(documents, m.encode(strings.TrimSpace(document.Text+wordsOf(document.Messages))+"\n\n"))
	}
	for index, last := range documents {
		// The blank line after a document is not scored, and neither is its start, which nothing predicts.
		last = last[:max(len(last)-2, 0)]
		if len(passages) == count || len(last) < scored+paging.Tokens {
			continue
		}
		random, others := m.random("text", index), slices.Delete(slices.Clone(documents), index, index+1)
		random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
		natural := slices.Concat(append(others, last)...)
		missing := max(longest+scored-len(natural), 0)
		passages = append(passages, Passage{slices.Concat(m.filler(random, missing), natural), scored, missing})
	}
	if passages == nil && m.Err == nil {
		return nil, fmt.Errorf("no built-in document is long enough to score %d tokens: lower --scored, or give --text",
			scored)
	}
	return passages, m.Err
}

// Continuation returns the prompt of exactly context tokens that leads up to a passage's scored tokens.
func (m *PromptMaker) Continuation(p Passage, context, maxTokens int) Prompt {
	prefix, end := task.Prefix(m.tokenizer), len(p.tokens)-p.scored
	return Prompt{
		Tokens: slices.Concat(prefix, p.tokens[end-context+len(prefix):end]), Question: 1, MaxTokens: maxTokens,
		Forced: p.tokens[end:],
	}
}

// Calibration cuts some tokens into count prompts of equal length, at most longest tokens, that do not overlap.
func (m *PromptMaker) Calibration(tokens []int32, count, longest int) (prompts [][]int32, err error) {
	prefix := task.Prefix(m.tokenizer)
	size := min(longest-len(prefix), len(tokens)/count)
	if m.Err == nil && size < paging.Tokens {
		return nil, fmt.Errorf("the calibration text has %d tokens, too few for %d prompts of a page each: "+
			"give a longer --calibration", len(tokens), count)
	}
	for index := range count {
		prompts = append(prompts, slices.Concat(prefix, tokens[index*size:][:size]))
	}
	return prompts, m.Err
}

// wordsOf returns a chat as plain text: its messages, one after another.
func wordsOf(messages []datasets.Message) string {
	var parts []string
	for _, message := range messages {
		parts = append(parts, message.Tools...)
		if message.Content != "" || message.Calls == nil {
			parts = append(parts, message.Content)
		}
		for _, call := range message.Calls {
			parts = append(parts, call.Name+" "+call.Arguments)
		}
	}
	return strings.Join(parts, "\n\n")
}

// paragraph is a text without the white space at its ends, and then a blank line.
func paragraph(text iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for piece, err := range rows.Trimmed(text) {
			if !yield(piece, err) || err != nil {
				return
			}
		}
		yield("\n\n", nil)
	}
}

// Read tokenises the documents of some files, one after another, until it has the wanted number of tokens or they end.
func (m *PromptMaker) Read(paths []string, wanted int) (tokens []int32, err error) {
	for _, path := range paths {
		if len(tokens) < wanted {
			tokens, err = m.readFile(tokens, path, wanted)
			if err != nil {
				return nil, err
			}
		}
	}
	return tokens[:min(len(tokens), wanted)], nil
}

func (m *PromptMaker) readFile(tokens []int32, path string, wanted int) ([]int32, error) {
	reader, err := datasets.OpenCorpus(path, m.Memory)
	if err != nil {
		return nil, err
	}
	defer func() { _ = reader.Close() }()
	// Zeros stand for what there is no memory to read, so that the rest of the run can be planned.
	filled := func() []int32 { return append(tokens, make([]int32, wanted-len(tokens))...) }
	for entry, err := range reader.Entries() {
		switch {
		case err != nil:
			return nil, err
		case entry.Unread != nil:
			return filled(), nil
		case entry.Messages != nil:
			entry.Text = rows.TextOf(wordsOf(entry.Messages)).Pieces()
		}
		for part, err := range task.Encode(m.tokenizer, paragraph(entry.Text), true, m.Memory) {
			if part.Unread > 0 {
				return filled(), nil
			}
			tokens = append(tokens, part.IDs...)
			if err != nil || len(tokens) >= wanted {
				return tokens, err
			}
		}
	}
	return tokens, nil
}
