package tokenizer

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// EncodeSpans returns the ids that Encode gives, and for each whether any of its text lies inside one of the spans.
func (t *Tokenizer) EncodeSpans(text string, spans []Span) (ids []int32, inside []bool, err error) {
	isBoundary := func(at int) bool { return at == len(text) || utf8.RuneStart(text[at]) }
	for _, span := range spans {
		inText := 0 <= span.Start && span.Start <= span.End && span.End <= len(text)
		if !inText || !isBoundary(span.Start) || !isBoundary(span.End) {
			return nil, nil, fmt.Errorf("bytes %d to %d are not whole characters of the text", span.Start, span.End)
		}
	}
	ids, err = t.withEncoder(text, func(e *encoder) error {
		return t.NewStream(false).partition(text, func(part Span, token *addedToken) error {
			var overlaps []Span // relative to the part
			for _, span := range spans {
				if start, end := max(span.Start, part.Start), min(span.End, part.End); start < end {
					overlaps = append(overlaps, Span{start - part.Start, end - part.Start})
				}
			}
			if token != nil {
				e.ids = append(e.ids, token.id)
				inside = append(inside, len(overlaps) > 0)
				return nil
			}
			begins := startsStretch
			if part.Start == 0 {
				begins = startsInput
			}
			marks, err := e.markedStretch(text[part.Start:part.End], begins, overlaps)
			inside = append(inside, marks...)
			return err
		})
	})
	if err != nil {
		return nil, nil, err
	}
	return ids, inside, nil
}

// markedStretch encodes a stretch and says which of its tokens overlap a span.
//
// Normalisers and stages add and remove bytes, so an offset in the text is not an offset in the tokens' pieces.
// It becomes one by sending the text before it down the same pipeline and seeing how far the pieces agree.
func (e *encoder) markedStretch(text string, begins opening, spans []Span) ([]bool, error) {
	base := len(e.ids)
	if err := e.stretch(text, begins, true); err != nil {
		return nil, err
	}
	count := len(e.ids) - base
	whole := e.piecesFrom(base)
	locate := func(offset int) (int, error) {
		switch offset {
		case 0:
			return 0, nil
		case len(text):
			return len(whole), nil
		}
		if err := e.stretch(text[:offset], begins, true); err != nil {
			return 0, err
		}
		before := e.piecesFrom(base + count)
		e.ids = e.ids[:base+count]
		shared := 0
		for shared < min(len(before), len(whole)) && before[shared] == whole[shared] {
			shared++
		}
		return shared, nil
	}
	marks := make([]bool, count)
	for _, span := range spans {
		low, err := locate(span.Start)
		if err != nil {
			return nil, err
		}
		high, err := locate(span.End)
		if err != nil {
			return nil, err
		}
		start := 0
		for i, id := range e.ids[base:] {
			end := start + len(e.tokenizer.vocabulary.piece(id))
			marks[i] = marks[i] || max(start, low) < min(end, high)
			start = end
		}
	}
	return marks, nil
}

func (e *encoder) piecesFrom(index int) string {
	var pieces strings.Builder
	for _, id := range e.ids[index:] {
		pieces.WriteString(e.tokenizer.vocabulary.piece(id))
	}
	return pieces.String()
}
