package tokenizer

import (
	"fmt"
	"time"
)

// Published tokenizers have under 10 steps, patterns of 2 KB at most, and some 100 KB of added tokens.
const (
	maxSteps        = 256 // normalizers, pre-tokenizers and post-processors together
	maxPatternBytes = 16 << 10
	maxAddedBytes   = 4 << 20
	maxGrowth       = 32 // of a text under normalisation; NFKC makes 33 bytes of one character's 3

	// A pattern needs under a microsecond for a character, unless it backtracks without end.
	patience             = time.Second
	patiencePerCharacter = 20 * time.Microsecond
	stackSlots           = 1 << 20
	slotsPerCharacter    = 64
)

// checkGrowth stops steps that each multiply the text.
func checkGrowth(before, after int) error {
	if after > maxGrowth*before+1024 {
		return fmt.Errorf("the tokenizer's normalizer makes a text more than %d times as long, which is the limit",
			maxGrowth)
	}
	return nil
}

func (s *stepJSON) count() int {
	if s == nil {
		return 0
	}
	count := 1
	for _, steps := range [][]stepJSON{s.Normalizers, s.PreTokenizers, s.Processors} {
		for i := range steps {
			count += steps[i].count()
		}
	}
	return count
}
