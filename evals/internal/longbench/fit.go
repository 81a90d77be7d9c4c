package longbench

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	data "github.com/moeval/moeval/internal/datasets/longbench"
	"github.com/moeval/moeval/internal/engine/lineup"
)

// Fit cuts the middle out of each prompt of more than limit tokens, and reports which those were. It changes
// the items in place, and always starts from the whole prompts.
func (s *Set) Fit(tokenizer lineup.Tokenizer, limit int) (truncated []bool, err error) {
	probe, err := tokenizer.Encode("a")
	if err != nil {
		return nil, err
	}
	c := cutter{Tokenizer: tokenizer, addsSpace: tokenizer.Decode(probe) == " a", special: map[int32]bool{}}
	truncated = make([]bool, len(s.rows))
	for i, row := range s.rows {
		var prompt string
		if prompt, truncated[i], err = c.fit(s.prompts[i], limit, row.Task.Edition); err != nil {
			return nil, fmt.Errorf("%s, row %s: %w", row.Task.Name, row.ID, err)
		}
		s.items[i].Prompt = promptFor(row.Task, prompt)
	}
	return truncated, nil
}

type cutter struct {
	lineup.Tokenizer
	addsSpace bool // before every text, as SentencePiece does
	special   map[int32]bool
}

func (c cutter) fit(prompt string, limit int, edition data.Edition) (fitted string, truncated bool, err error) {
	ids, err := c.Encode(prompt)
	if err != nil || len(ids) <= limit {
		return prompt, false, err
	}
	// Decoded text can encode to more tokens than it came from, as when a cut falls inside a character.
	for keep := limit; keep >= 2; keep-- {
		head := ids[:keep/2]
		if edition == data.V2 {
			fitted = c.decode(slices.Concat(head, ids[len(ids)-(keep+1)/2:]))
		} else {
			fitted = c.decode(head) + c.decode(ids[len(ids)-keep/2:])
		}
		again, err := c.Encode(fitted)
		if err != nil || len(again) <= limit {
			return fitted, true, err
		}
		keep -= (len(again) - limit) / 8 // a large excess is not worked off one token at a time
	}
	return "", false, fmt.Errorf("there is room for only %d tokens of its prompt; raise --ctx or lower --max-tokens", max(limit, 0))
}

// decode is that of transformers with skip_special_tokens. Unlike Decode, it gives a U+FFFD for each stray byte
// or unfinished character, not one for a run of them.
func (c cutter) decode(ids []int32) string {
	rest := c.plainBytes(ids)
	var text strings.Builder
	for len(rest) > 0 {
		character, width := utf8.DecodeRune(rest)
		for character == utf8.RuneError && width < len(rest) && !utf8.FullRune(rest[:width+1]) {
			width++
		}
		text.WriteRune(character)
		rest = rest[width:]
	}
	if c.addsSpace {
		return strings.TrimPrefix(text.String(), " ")
	}
	return text.String()
}

// plainBytes joins the tokens that are not special. A server answers in text, and so cannot give the bytes of a
// token that is part of a character: it must decode all of them together.
func (c cutter) plainBytes(ids []int32) (joined []byte) {
	if _, remote := c.Tokenizer.(lineup.ServerTokenizer); remote {
		return []byte(c.DecodePlain(ids))
	}
	for _, id := range ids {
		if !c.isSpecial(id) {
			joined = append(joined, c.Piece(id)...)
		}
	}
	return joined
}

// isSpecial knows a special token by its text, which gives that token only when special tokens are read.
func (c cutter) isSpecial(id int32) bool {
	special, known := c.special[id]
	if !known {
		if piece := c.Piece(id); utf8.Valid(piece) {
			read, readErr := c.Encode(string(piece))
			plain, plainErr := c.EncodePlain(string(piece))
			special = readErr == nil && plainErr == nil && slices.Contains(read, id) && !slices.Contains(plain, id)
		}
		c.special[id] = special
	}
	return special
}
