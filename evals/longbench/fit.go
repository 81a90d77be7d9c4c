package longbench

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	data "github.com/moeval/moeval/datasets/longbench"
	"github.com/moeval/moeval/engine/llm"
	"github.com/moeval/moeval/evals/task"
	"github.com/moeval/moeval/internal/budget"
)

// Fit cuts the middle out of each prompt of more than limit tokens, and reports which those were. It changes
// the items in place, and always starts from the whole prompts.
func (s *Set) Fit(tokenizer llm.Tokenizer, limit int) (truncated []bool, err error) {
	probe, err := tokenizer.Encode("a")
	if err != nil {
		return nil, err
	}
	c := cutter{Tokenizer: tokenizer, addsSpace: tokenizer.Decode(probe) == " a", special: map[int32]bool{}}
	c.memory, truncated = s.memory, make([]bool, len(s.rows))
	longest := 0
	for i, row := range s.rows {
		ids, err := c.ends(s.prompts[i], limit)
		if err != nil {
			return nil, fmt.Errorf("%s, row %s: %w", row.Task.Name, row.ID, err)
		}
		var prompt string
		truncated[i] = len(ids) > limit
		if truncated[i] {
			prompt, err = c.fit(ids, limit, row.Task.Edition)
		} else {
			prompt, err = s.prompts[i].Load()
		}
		if err != nil {
			return nil, fmt.Errorf("%s, row %s: %w", row.Task.Name, row.ID, err)
		}
		// The longest prompt is kept in any case, since the run is planned for it.
		tokens := min(len(ids), limit)
		kept := s.memory.Keep(int64(len(prompt) + bytesPerToken*tokens))
		if !kept && tokens <= longest {
			prompt = standIn
		}
		s.items[i].Prompt = promptFor(row.Task, prompt)
		longest = max(longest, tokens)
	}
	return truncated, nil
}

const (
	// bytesPerToken is for a prompt's ids, with their spare room, and for the copy that is scored.
	bytesPerToken = 10
	// standIn is the prompt of a row that there is no memory for, in a run that will be refused.
	standIn = "."
)

// LoadWhole gives the items their whole prompts.
func (s *Set) LoadWhole() error {
	for i, row := range s.rows {
		prompt, size := standIn, s.prompts[i].Size()
		if s.memory.Keep(size + bytesPerToken*size/3) {
			var err error
			prompt, err = s.prompts[i].Load()
			if err != nil {
				return err
			}
		}
		s.items[i].Prompt = promptFor(row.Task, prompt)
	}
	return nil
}

type cutter struct {
	llm.Tokenizer
	addsSpace bool // before every text, as SentencePiece does
	special   map[int32]bool
	memory    *budget.Budget
}

// ends returns a prompt's ids. Of very many it leaves out a middle, so that more than limit remain at either end.
func (c cutter) ends(prompt data.Prompt, limit int) (ids []int32, err error) {
	each := max(limit, 0) + 1
	for part, err := range task.Encode(c.Tokenizer, prompt.Pieces(), false, c.memory) {
		if err != nil {
			return nil, err
		}
		if part.Unread > 0 { // the run will be refused, and is planned for a full window
			word, _ := c.Encode(" a")
			part.IDs = slices.Repeat(word, each)
		}
		ids = append(ids, part.IDs...)
		if len(ids) > 3*each {
			ids = slices.Delete(ids, each, len(ids)-each)
		}
	}
	return ids, nil
}

// fit takes the ids of a prompt that has more than limit.
func (c cutter) fit(ids []int32, limit int, edition data.Edition) (fitted string, err error) {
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
			return fitted, err
		}
		keep -= (len(again) - limit) / 8 // a large excess is not worked off one token at a time
	}
	return "", fmt.Errorf("there is room for only %d tokens of its prompt; raise --ctx or lower --max-tokens",
		max(limit, 0))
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
	if _, remote := c.Tokenizer.(llm.ServerTokenizer); remote {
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
