// Package kld cuts text and chats into the sequences whose divergence is measured.
package kld

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/moeval/moeval/datasets"
	"github.com/moeval/moeval/evals/internal/work"
	"github.com/moeval/moeval/internal/engine/lineup"
	"github.com/moeval/moeval/internal/results/assemble"
)

// Protocol is moeval's own way to cut and score text.
const Protocol = "moeval"

const (
	defaultContext      = 2048
	defaultLlamaContext = 512
)

// Text is the content of one source.
type Text struct {
	work.Source
	datasets.Corpus
	continues bool // it is a further part of the source before it, and shares that one's limit
}

// Read reads the sources. The built-in sample has a domain for each of its kinds, unless it is given one.
func Read(sources []work.Source, protocol string) (texts []Text, err error) {
	for _, source := range sources {
		if source.Path == datasets.Sample {
			samples, err := readSamples(source, protocol)
			if err != nil {
				return nil, err
			}
			texts = append(texts, samples...)
			continue
		}
		corpus, err := datasets.ReadCorpus(source.Path)
		if err != nil {
			return nil, err
		}
		if protocol == assemble.ProtocolLlamaCpp && !corpus.Plain {
			return nil, fmt.Errorf("%s holds rows, but --protocol llama.cpp takes plain text: leave the protocol out", source.Path)
		}
		texts = append(texts, Text{Source: source, Corpus: corpus})
	}
	return texts, nil
}

func readSamples(source work.Source, protocol string) (texts []Text, err error) {
	var joined string
	for _, kind := range []string{"prose", "code", "chat"} {
		corpus, err := datasets.SampleCorpus(kind)
		if err != nil {
			return nil, err
		}
		texts = append(texts, Text{work.Source{Domain: cmp.Or(source.Domain, kind), Path: source.Path}, corpus, len(texts) > 0})
		for _, document := range corpus.Documents {
			if document.Text != "" {
				joined += document.Text + "\n\n"
			}
		}
	}
	if protocol == assemble.ProtocolLlamaCpp {
		return []Text{{Source: source, Corpus: datasets.Corpus{Documents: []datasets.Document{{Text: joined}}, Plain: true}}}, nil
	}
	return texts, nil
}

// Prepare tokenises the texts and cuts them into windows.
func Prepare(request work.Request, texts []Text, protocol string) (*work.Work, error) {
	cut, usual := addDocuments, defaultContext
	if protocol == assemble.ProtocolLlamaCpp {
		cut, usual = addChunks, defaultLlamaContext
	}
	w := &work.Work{Protocol: protocol, Context: cmp.Or(request.Context, min(usual, cmp.Or(request.ModelContext, usual)))}
	first := 0 // of the source's sequences
	full := func() bool { return request.Limit > 0 && len(w.Sequences)-first >= request.Limit }
	for _, text := range texts {
		if !text.continues {
			first = len(w.Sequences)
		} else if full() {
			continue
		}
		if text.Path == datasets.Sample && text.Documents[0].Messages != nil && !request.Tokenizer.HasChatTemplate() {
			w.Warnf("the ref has no chat template, so the sample's chats are left out")
			continue
		}
		w.Record(text.Source, text.Documents)
		before := len(w.Sequences)
		if err := cut(w, request.Tokenizer, text, full); err != nil {
			return nil, fmt.Errorf("%s: %w", text.Path, err)
		}
		if len(w.Sequences) == before {
			return nil, fmt.Errorf("%s has nothing to score: a text needs two tokens, and a chat a reply by the assistant", text.Path)
		}
	}
	return w, nil
}

// addDocuments cuts each document into windows of its own.
func addDocuments(w *work.Work, tokenizer lineup.Tokenizer, text Text, full func() bool) error {
	prefix, skipped := work.Prefix(tokenizer), 0
	for index, document := range text.Documents {
		if full() {
			break
		}
		tokens, scored, err := encode(tokenizer, document)
		if err != nil && text.Plain {
			return err
		} else if err != nil {
			return fmt.Errorf("row %d: %w", index+1, err)
		}
		before := len(w.Sequences)
		for start := 0; start < len(tokens) && !full(); {
			// A chat's template has seen to the start of its first window.
			begun := prefix
			if start == 0 && scored != nil {
				begun = nil
			}
			end := min(start+w.Context-len(begun), len(tokens))
			w.Add(text.Domain, slices.Concat(begun, tokens[start:end]), func(position int) bool {
				return scored == nil || scored[start+position-len(begun)]
			})
			start = end
		}
		if len(w.Sequences) == before {
			skipped++
		}
	}
	if skipped > 0 {
		w.Warnf("%s: %d of its rows have nothing to score (under two tokens, or no reply by the assistant), and are left out", text.Path, skipped)
	}
	return nil
}

// encode returns a document's tokens and, for a chat, which of them are scored.
func encode(tokenizer lineup.Tokenizer, document datasets.Document) (tokens []int32, scored []bool, err error) {
	if document.Messages == nil {
		tokens, err = tokenizer.Encode(document.Text)
		return tokens, nil, err
	}
	messages := make([]lineup.Message, len(document.Messages))
	for index, message := range document.Messages {
		messages[index] = lineup.Message(message)
	}
	return tokenizer.EncodeChat(messages)
}
