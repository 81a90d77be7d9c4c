// Package tokenizer turns text into token ids and back, for byte-level BPE and for SentencePiece's models.
//
// A Tokenizer is loaded from a Hugging Face folder, where it gives the ids of the library that wrote the vocabulary
// (`tokenizers`, sentencepiece, mistral-common or tiktoken), or from GGUF metadata, where it gives llama.cpp's. All
// loaders assemble the same pipeline:
//
//	added tokens → normaliser → normalised added tokens → splitting stages → merges within each word
package tokenizer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// Tokenizer is immutable once loaded, and safe for concurrent use.
type Tokenizer struct {
	vocabulary *vocabulary
	model      *model

	newCutter func() cutter // nil if there are never any such cuts
	// Added tokens are found in the text as given (raw) or after the normaliser has run.
	raw, normalised addedSet
	normaliser      normaliser
	prefixesOnce    bool // the normaliser's prefix begins the input alone, and not each stretch after an added token
	stages          []stage
	allowed         seamCache // by stagesAllow

	bos, eos       int32
	addBOS, addEOS bool
	stops          []int32 // the ids at which the files say that generation ends
	specialTexts   map[string]string
	chatTemplate   string
	toolTemplate   string

	encoders sync.Pool // of *encoder
}

// cutter is given the parts of one text in turn, and returns the offsets in each that nothing may span.
type cutter func(part string) []int

// Encode returns the ids of a text, in which the text of a special token stands for that token.
// It adds neither BOS nor EOS. The text must be valid UTF-8.
func (t *Tokenizer) Encode(text string) ([]int32, error) {
	return t.NewStream(false).Encode(text)
}

// EncodePlain is Encode with the text of control tokens read as ordinary text, as llama-perplexity reads it.
// User-defined tokens still match.
func (t *Tokenizer) EncodePlain(text string) ([]int32, error) {
	return t.NewStream(true).Encode(text)
}

// Decode joins the tokens' pieces, special tokens included. A leading space is kept, since the ids may continue
// a text. Ids outside the vocabulary give nothing, and each run of bytes that is not UTF-8 gives U+FFFD.
func (t *Tokenizer) Decode(ids []int32) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(t.vocabulary.piece(id))
	}
	return strings.ToValidUTF8(text.String(), "\uFFFD")
}

// Piece returns the bytes that a token stands for, which may be part of a character.
// It is nil for padding and outside the vocabulary.
func (t *Tokenizer) Piece(id int32) []byte {
	piece := t.vocabulary.piece(id)
	if piece == "" {
		return nil
	}
	return []byte(piece)
}

// Size returns the number of ids up to the last real token: trailing padding is not counted.
func (t *Tokenizer) Size() int { return len(t.vocabulary.pieces) }

// BOS returns the token that begins a sequence, or -1, and whether the model expects it before every text.
func (t *Tokenizer) BOS() (id int32, add bool) { return t.bos, t.addBOS }

// EOS returns the token that ends a sequence, or -1, and whether the model expects it after every text.
func (t *Tokenizer) EOS() (id int32, add bool) { return t.eos, t.addEOS }

// WithOneBOS returns ids that begin with a single BOS if they had any or the model expects one. It may reuse ids.
func (t *Tokenizer) WithOneBOS(ids []int32) []int32 {
	for len(ids) > 1 && ids[0] == t.bos && ids[1] == t.bos {
		ids = ids[1:]
	}
	// Some templates write white space before it.
	first := slices.IndexFunc(ids, func(id int32) bool {
		return id == t.bos || strings.TrimSpace(t.vocabulary.piece(id)) != ""
	})
	if t.addBOS && (first < 0 || ids[first] != t.bos) {
		return slices.Insert(ids, 0, t.bos)
	}
	return ids
}

// IsControl reports whether a token is a special one, which stands for no text.
func (t *Tokenizer) IsControl(id int32) bool {
	return t.vocabulary.isAdded[id] &&
		slices.ContainsFunc(t.vocabulary.added, func(token addedToken) bool { return token.id == id && token.control })
}

// ChatTemplate returns the Jinja source of the model's chat template, or "".
func (t *Tokenizer) ChatTemplate() string { return t.chatTemplate }

// ToolTemplate is ChatTemplate for a conversation that defines tools, for which some models have another.
func (t *Tokenizer) ToolTemplate() string { return cmp.Or(t.toolTemplate, t.chatTemplate) }

// SpecialTexts returns the texts that a chat template knows as bos_token, eos_token, pad_token and unk_token.
// Those that the model lacks are absent.
func (t *Tokenizer) SpecialTexts() map[string]string { return maps.Clone(t.specialTexts) }

// LeadingMarker returns the longest added token, control or user-defined, with which the text begins, or "".
func (t *Tokenizer) LeadingMarker(text string) string {
	longest := ""
	for _, token := range t.vocabulary.added {
		if len(token.text) > len(longest) && strings.HasPrefix(text, token.text) &&
			strings.TrimSpace(token.text) != "" {
			longest = token.text
		}
	}
	return longest
}

// indexAddedTokens is the last step of loading: it needs the vocabulary and the normaliser.
func (t *Tokenizer) indexAddedTokens() error {
	total := 0
	for _, token := range t.vocabulary.added {
		set := &t.raw
		if token.normalised {
			set = &t.normalised
		}
		if token.normalised && !token.verbatim {
			var err error
			token.text, err = t.normaliser.apply(token.text, false)
			if err != nil {
				return err
			}
		}
		total += len(token.text)
		if total > maxAddedBytes {
			return fmt.Errorf("the added tokens have more than %d MiB of text, which is the limit", maxAddedBytes>>20)
		}
		set.add(token)
	}
	return nil
}
