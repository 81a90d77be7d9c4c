package tokenizer

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/moeval/moeval/internal/files"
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
	if at := files.FirstInvalidUTF8(text); at >= 0 {
		return nil, fmt.Errorf("the text is not UTF-8 at byte %d (line %d); save it as UTF-8",
			at, 1+strings.Count(text[:at], "\n"))
	}
	e, _ := t.encoders.Get().(*encoder)
	if e == nil {
		e = &encoder{tokenizer: t, merger: merger{model: t.model}, cache: map[string][]int32{}}
		e.pipeline = e.word
		for _, stage := range slices.Backward(t.stages) {
			e.pipeline = stage.attach(e.pipeline)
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

// opening says where a piece of text begins.
type opening int

const (
	startsInput      opening = iota
	startsStretch            // after an added token
	continuesStretch         // after a seam
)

// stretch encodes text that holds no raw added token.
func (e *encoder) stretch(text string, begins opening, control bool) error {
	normaliser, first := e.tokenizer.normaliser, begins == startsInput
	if first {
		// Once the input's first character has been deleted, no piece begins the input.
		_, size := utf8.DecodeRuneInString(text)
		start, err := normaliser.apply(text[:size], false)
		if err != nil {
			return err
		}
		first = start != ""
	}
	continues := begins == continuesStretch || begins == startsStretch && e.tokenizer.prefixesOnce
	text, err := normaliser.apply(text, continues)
	if err != nil {
		return err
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
	e.ids, err = e.merger.appendWord(e.ids, word)
	if err != nil {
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
