package engine

import (
	"errors"
	"fmt"
	"slices"

	"github.com/moeval/moeval/engine/container"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/engine/stream"
	"github.com/moeval/moeval/engine/tokenizer"
	"github.com/moeval/moeval/engine/view"
)

// This file opens llama.cpp's logits file as a ref. Such a file names neither its model nor its tokenizer, and does
// not say whether BOS began its chunks. So all that is known of those comes from its ids.

// IsLogitsFile reports whether a name is that of llama.cpp's logits file, which is known by its content.
func IsLogitsFile(name string) bool { return name != demoName && container.IsLogits(name) }

// LogitsDescription is what the start of a logits file says.
type LogitsDescription struct {
	Name       string `json:"model"`
	Container  string `json:"container"` // always "llama.cpp logits"
	Bytes      int64  `json:"bytes"`
	Vocabulary int    `json:"vocabulary_size"`
	Context    int    `json:"context_length"`
	Chunks     int    `json:"chunks"`
	// WholeChunks is below Chunks if the file is cut short, and ScoredTokens counts only theirs.
	WholeChunks  int `json:"whole_chunks"`
	ScoredTokens int `json:"scored_tokens"`
	// Window is how far below the top token's a log-probability can lie.
	Window   int      `json:"window_nats"`
	Warnings []string `json:"warnings"`
}

// InspectLogits describes a file for which IsLogitsFile holds.
func InspectLogits(name string) (d LogitsDescription, err error) {
	file, err := container.OpenLogits(name)
	if err != nil {
		return d, err
	}
	d = LogitsDescription{
		Name: name, Container: "llama.cpp logits", Bytes: file.Files[0].Size, Vocabulary: file.Vocabulary,
		Context: file.Context, Chunks: file.Chunks, WholeChunks: file.WholeChunks,
		ScoredTokens: file.WholeChunks * file.Records(), Warnings: []string{},
	}
	if short := file.CheckWhole(file.Chunks); short != nil {
		d.Warnings = append(d.Warnings, short.Error())
	}
	d.Window, err = file.Window()
	return d, errors.Join(err, file.Close())
}

// logitsRef is an open logits file.
type logitsRef struct {
	*container.Logits
	chunks int // that are used
	// opening is the first ids of the text, however many chunks are used. A coder's tokenizer is judged by them.
	opening []int32
}

const openingTokens = 1 << 13

// addLogits adds the ref. The coders are only checked for their kind.
func (o *opener) addLogits(name string, coders []string, mostChunks int) error {
	if index := slices.IndexFunc(coders, view.Is); index >= 0 {
		return fmt.Errorf("%s is a view of the ref's weights, which the logits file %s does not hold: "+
			"name the ref's own files", coders[index], name)
	}
	file, err := container.OpenLogits(name)
	if err != nil {
		return err
	}
	files := opened{set: file.Set}
	o.checkpoints = append(o.checkpoints, files)
	o.logits = &logitsRef{Logits: file, chunks: min(file.Chunks, mostChunks)}
	used, err := file.Use(o.logits.chunks)
	if err != nil {
		return err
	}
	o.logits.opening, err = file.IDs(min(file.Chunks*file.Context, openingTokens))
	if err != nil {
		return err
	}
	window, err := file.Window()
	if err != nil {
		return err
	}
	model := llm.Model{
		Model: stream.RecordedModel(name, file, file.Vocabulary), Stored: newStored(files, used),
		Files: 1, Paths: file.LocalPaths(),
	}
	model.Fingerprint, err = file.Fingerprint()
	if err != nil {
		return err
	}
	o.Models = append(o.Models, model)
	o.warn("the reference is llama.cpp's logits file, which does not name its model or tokenizer, " +
		"so nothing proves that they are the right ones")
	o.warn(fmt.Sprintf("the logits file carries llama.cpp's own rounding, and keeps log-probabilities down to only "+
		"%d nats below the top token's: the reference's perplexity can be a little too low, "+
		"and a KLD near 0 is rough", window))
	return nil
}

// fitToLogits checks a coder against the file, and never against the other coders' tokenizers.
func (o *opener) fitToLogits(coder *llm.Model, own *tokenizer.Tokenizer) error {
	ref := o.logits
	if rows := coder.Network.Head.Rows; rows != ref.Vocabulary {
		return fmt.Errorf("%s has a vocabulary of %d tokens, and the logits file %s one of %d: "+
			"compare a model with the one that it was made from", coder.Name, rows, o.Models[0].Name, ref.Vocabulary)
	}
	hasBOS := ref.beganWithBOS(own)
	if o.Logits == nil {
		text, err := ref.text(hasBOS)
		if err != nil {
			return err
		}
		o.Logits, o.Tokenizer = text, newText(own)
	} else if hasBOS != o.Logits.HasBOS {
		return fmt.Errorf("%s and %s disagree on whether the first token of %s, id %d, is BOS: "+
			"their tokenizers differ, so measure them in separate runs",
			coder.Name, o.Models[1].Name, o.Models[0].Name, ref.opening[0])
	}

	if id, expected := own.BOS(); hasBOS != expected || hasBOS && id != ref.opening[0] {
		start := "without BOS"
		if hasBOS {
			start = fmt.Sprintf("with token %d as BOS", ref.opening[0])
		}
		o.warn(fmt.Sprintf("%s: the logits file was made %s, against this model's own setting; both are measured "+
			"as the file was made, so llama-perplexity would print other figures", coder.Name, start))
	}
	if !ref.couldBeWrittenBy(own, hasBOS) {
		o.warn(coder.Name + ": its tokenizer would not cut the logits file's text into the file's tokens, " +
			"so the file is probably another model's, and the figures then mean nothing")
	}
	if coder.Context > 0 && coder.Context < ref.Context {
		o.warn(fmt.Sprintf("%s: it was made for %d tokens, and the logits file's chunks have %d",
			coder.Name, coder.Context, ref.Context))
	}
	// No --ctx can mend that, so the usual advice is not to be given.
	coder.Shared, coder.Context = ref.Vocabulary, 0
	return nil
}

// beganWithBOS reports whether the file's model had BOS put before its text, and so at the start of every chunk.
// llama-perplexity reads no special token from a text, so one that stands first, and nowhere else, was put there.
// Failing that, the first token is BOS if the tokenizer would have put it there.
func (r *logitsRef) beganWithBOS(own *tokenizer.Tokenizer) bool {
	first := r.opening[0]
	if own.IsControl(first) && !slices.Contains(r.opening[1:], first) {
		return true
	}
	id, expected := own.BOS()
	return expected && id == first
}

func (r *logitsRef) text(hasBOS bool) (*llm.LogitsText, error) {
	ids, err := r.IDs(r.chunks * r.Context)
	if err != nil {
		return nil, err
	}
	text := &llm.LogitsText{Chunks: slices.Collect(slices.Chunk(ids, r.Context)), HasBOS: hasBOS}
	if hasBOS {
		for _, chunk := range text.Chunks {
			chunk[0] = ids[0]
		}
	}
	return text, nil
}

// couldBeWrittenBy reports whether a tokenizer gives nearly all of the opening ids back from the text that it makes
// of them. To another tokenizer they are scraps of words, of which it joins or cuts 5 to 15 % differently.
func (r *logitsRef) couldBeWrittenBy(own *tokenizer.Tokenizer, hasBOS bool) bool {
	ids := r.opening
	if hasBOS {
		ids = ids[1:]
	}
	again, err := own.EncodePlain(own.Decode(ids))
	if err != nil {
		return false
	}
	counts := map[int32]int{}
	for _, id := range again {
		counts[id]++
	}
	lost := 0
	for _, id := range ids {
		counts[id]--
		if counts[id] < 0 {
			lost++
		}
	}
	// The text may end within a character, and a folder and its GGUF split a few rare spellings differently.
	const atTheEnds, mostShare = 8, 0.02
	return float64(lost-atTheEnds) <= mostShare*float64(len(ids))
}
