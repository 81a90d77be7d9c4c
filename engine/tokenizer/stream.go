package tokenizer

import (
	"strings"
	"sync"
	"unicode/utf8"
)

// partBytes is the size of the parts in which a long text is encoded. The pipeline's buffers take a multiple of it.
const partBytes = 64 << 10

// Stream encodes one text in parts, and gives the ids of the whole. It is for one goroutine.
type Stream struct {
	tokenizer *Tokenizer
	control   bool
	continues bool // a part has been encoded
	cut       cutter
}

// NewStream begins a text. It is read as by Encode, or if plain is set, as by EncodePlain.
func (t *Tokenizer) NewStream(plain bool) *Stream {
	s := &Stream{tokenizer: t, control: !plain}
	if t.newCutter != nil {
		s.cut = t.newCutter()
	}
	return s
}

// LastCut returns the last offset inside a piece of the text at which a part may end, or 0 if there is none.
func (s *Stream) LastCut(text string) int {
	end, characters := len(text), 0 // of what is shown after the seam
	for at := len(text); at > 0; {
		before, size := utf8.DecodeLastRuneInString(text[:at])
		if at < end && s.tokenizer.mayCut(seam{before, text[at:end]}) {
			return at
		}
		at -= size
		characters++
		if characters > seamCharacters {
			_, size = utf8.DecodeLastRuneInString(text[:end])
			end -= size
		}
	}
	return 0
}

// Encode returns the ids of the next part, which ends where LastCut allowed, or with the text.
func (s *Stream) Encode(part string) ([]int32, error) {
	return s.tokenizer.withEncoder(part, func(e *encoder) error {
		start := 0
		for end := partBytes; end < len(part); end += partBytes {
			from, to := characterStart(part, end-partBytes), characterStart(part, end)
			if cut := s.LastCut(part[from:to]); cut > 0 {
				if err := s.encodeWhole(e, part[start:from+cut]); err != nil {
					return err
				}
				start = from + cut
			}
		}
		return s.encodeWhole(e, part[start:])
	})
}

func characterStart(text string, offset int) int {
	for !utf8.RuneStart(text[offset]) {
		offset--
	}
	return offset
}

// encodeWhole sends a part down the pipeline in one piece.
func (s *Stream) encodeWhole(e *encoder, part string) error {
	opening := startsInput
	if s.continues {
		opening = continuesStretch
	}
	s.continues = s.continues || part != ""
	return s.partition(part, func(span Span, token *addedToken) error {
		switch {
		case token != nil:
			e.ids = append(e.ids, token.id)
			return nil
		case span.Start == 0:
			return e.stretch(part[:span.End], opening, s.control)
		}
		return e.stretch(part[span.Start:span.End], startsStretch, s.control)
	})
}

// partition visits the raw added tokens of a part and the stretches between them, none of which spans a cutter's cut.
func (s *Stream) partition(part string, visit func(span Span, token *addedToken) error) error {
	var cuts []int
	if s.cut != nil {
		cuts = s.cut(part)
	}
	start := 0
	for _, end := range append(cuts, len(part)) {
		err := s.tokenizer.raw.partition(part[start:end], s.control, func(span Span, token *addedToken) error {
			return visit(Span{start + span.Start, start + span.End}, token)
		})
		if err != nil {
			return err
		}
		start = end
	}
	return nil
}

// seamCache remembers answers about seams. Its zero value is empty, and it is safe for concurrent use.
type seamCache struct {
	lock    sync.Mutex
	answers map[seam]bool
}

func (c *seamCache) get(at seam, compute func() bool) bool {
	const mostAnswers = 1 << 13
	c.lock.Lock()
	defer c.lock.Unlock()
	answer, known := c.answers[at]
	if known {
		return answer
	}
	if c.answers == nil || len(c.answers) == mostAnswers {
		c.answers = map[seam]bool{}
	}
	at.after = strings.Clone(at.after) // or the key would keep the whole text alive
	answer = compute()
	c.answers[at] = answer
	return answer
}
