package kv

import (
	"iter"
	"strings"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/datasets/rows"
	"github.com/moeval/moeval/evals/task"
)

// wordsOf returns a chat as plain text: its messages, one after another.
func wordsOf(messages []datasets.Message) string {
	var parts []string
	for _, message := range messages {
		parts = append(parts, message.Content)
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
