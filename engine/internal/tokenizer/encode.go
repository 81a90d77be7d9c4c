package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// The word cache of one encoder holds a few megabytes at most.
const (
	cachedWords     = 1 << 16
	cachedWordBytes = 128
)

// encoder is the state of one goroutine's pass through the pipeline.
type encoder struct {
	tokenizer *Tokenizer
	merger    merger
	pipeline  sink
	cache     map[string][]int32
	ids       []int32
}

// withEncoder returns the ids that work gathers. The text is checked first, as every stage counts on valid UTF-8.
func (t *Tokenizer) withEncoder(text string, work func(e *encoder) error) ([]int32, error) {
	if at := firstInvalid(text); at >= 0 {
		return nil, fmt.Errorf("the text is not UTF-8 at byte %d (line %d); save it as UTF-8",
			at, 1+strings.Count(text[:at], "\n"))
	}
	e, _ := t.encoders.Get().(*encoder)
	if e == nil {
		e = &encoder{tokenizer: t, merger: merger{model: t.model}, cache: map[string][]int32{}}
		e.pipeline = e.word
		for _, stage := range slices.Backward(t.stages) {
			e.pipeline = stage(e.pipeline)
		}
	}
	e.ids = make([]int32, 0, len(text)/4+1)
	if err := work(e); err != nil {
		return nil, err
	}
	ids := e.ids
	e.ids = nil
	t.encoders.Put(e)
	return ids, nil
}

func (t *Tokenizer) encode(text string, control bool) ([]int32, error) {
	return t.withEncoder(text, func(e *encoder) error {
		return t.partition(text, control, func(span Span, token *addedToken) error {
			if token != nil {
				e.ids = append(e.ids, token.id)
				return nil
			}
			return e.stretch(text[span.Start:span.End], span.Start == 0, control)
		})
	})
}

// partition visits the raw added tokens of a text and the stretches between them, none of which spans a cut.
func (t *Tokenizer) partition(text string, control bool, visit func(span Span, token *addedToken) error) error {
	if t.cut == nil {
		return t.raw.partition(text, control, visit)
	}
	start := 0
	for _, end := range append(t.cut(text), len(text)) {
		err := t.raw.partition(text[start:end], control, func(span Span, token *addedToken) error {
			return visit(Span{start + span.Start, start + span.End}, token)
		})
		if err != nil {
			return err
		}
		start = end
	}
	return nil
}

// stretch encodes text that holds no raw added token.
func (e *encoder) stretch(text string, first, control bool) error {
	if normalise := e.tokenizer.normalise; normalise != nil {
		if first {
			// Once the input's first character has been deleted, no piece begins the input.
			_, size := utf8.DecodeRuneInString(text)
			start, err := normalise(text[:size])
			if err != nil {
				return err
			}
			first = start != ""
		}
		var err error
		if text, err = normalise(text); err != nil {
			return err
		}
	}
	return e.tokenizer.normalised.partition(text, control, func(span Span, token *addedToken) error {
		if token != nil {
			e.ids = append(e.ids, token.id)
			return nil
		}
		return e.pipeline(text[span.Start:span.End], first && span.Start == 0)
	})
}

func (e *encoder) word(word string, _ bool) (err error) {
	if ids, found := e.cache[word]; found {
		e.ids = append(e.ids, ids...)
		return nil
	}
	start := len(e.ids)
	if e.ids, err = e.merger.appendWord(e.ids, word); err != nil {
		return err
	}
	if len(word) <= cachedWordBytes {
		if len(e.cache) >= cachedWords {
			clear(e.cache)
		}
		e.cache[strings.Clone(word)] = slices.Clone(e.ids[start:])
	}
	return nil
}
