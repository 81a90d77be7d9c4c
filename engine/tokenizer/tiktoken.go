package tokenizer

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// fromTiktoken loads a table of ranks. The rest comes from the scheme that the folder names.
func fromTiktoken(table []byte, config configuration) (*Tokenizer, error) {
	spellings, err := readRanks(table)
	if err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	scheme, err := findScheme(config, len(spellings))
	if err != nil {
		return nil, err
	}
	// tiktoken's contractions are blind to case, and so take the long s too, which llama.cpp's do not.
	t, err := newRanked(spellings, strings.ReplaceAll(scheme.pattern, `'[sS]`, `'[sS\u017F]`))
	if err != nil {
		return nil, err
	}
	t.newCutter = scheme.newCutter
	if scheme.composes {
		t.normaliser = normaliser{normalForm(norm.NFC)}
	}
	tokens := newTokenList(spellings, true)
	if err := scheme.addControls(tokens, config); err != nil {
		return nil, err
	}
	for name, value := range scheme.defaults {
		config.assume(name, value)
	}
	return t, t.completeRanked(tokens, config)
}

// newRanked begins a tokenizer that merges as tiktoken does: the pair that spells the lowest id goes first. The
// spellings are in the byte alphabet, with "" for ids that are kept for special tokens.
func newRanked(spellings []string, pattern string) (*Tokenizer, error) {
	ids, ranks := make(map[string]int32, len(spellings)), make([]int32, len(spellings))
	for id, spelling := range spellings {
		if _, seen := ids[spelling]; seen {
			return nil, fmt.Errorf("rank %d repeats the token %q; download it again", id, readByteAlphabet(spelling))
		}
		if spelling != "" {
			ids[spelling], ranks[id] = int32(id), int32(id)
		}
	}
	t := &Tokenizer{model: newModel(ids, false), bos: none, eos: none}
	t.model.spell, t.model.wholeWords, t.model.ranks = true, true, ranks
	for value, letter := range byteLetters {
		if t.model.characterID(letter) == none {
			return nil, fmt.Errorf("byte %#02x has no token; download it again", value)
		}
	}
	find, err := findPattern(pattern)
	if err != nil {
		return nil, err
	}
	t.stages = []stage{split(find, removed, true)} // tiktoken keeps only the matches
	return t, nil
}

// completeRanked gives a tokenizer from newRanked its vocabulary, with the folder's added tokens.
func (t *Tokenizer) completeRanked(tokens *tokenList, config configuration) error {
	if err := tokens.addStated(config, t.model); err != nil {
		return err
	}
	if err := tokens.checkNamed(config); err != nil {
		return err
	}
	t.vocabulary = newVocabulary(tokens.spellings, tokens.addedInOrder(), true)
	return t.indexAddedTokens()
}

// readRanks reads lines of a token in base64 and its rank, which is its id. It spells tokens in the byte alphabet.
func readRanks(table []byte) ([]string, error) {
	spellings := make([]string, bytes.Count(table, []byte("\n"))+1)
	number, count := 0, 0
	for line := range strings.Lines(string(table)) {
		number++
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		piece, pieceErr := base64.StdEncoding.DecodeString(fields[0])
		rank, rankErr := strconv.ParseUint(fields[len(fields)-1], 10, 31)
		if len(fields) != 2 || pieceErr != nil || rankErr != nil {
			return nil, fmt.Errorf("line %d is not a token in base64 and its rank", number)
		}
		if int(rank) < len(spellings) {
			spellings[rank] = spellBytes(string(piece))
		}
		count++
	}
	if count == 0 {
		return nil, errors.New("the file is empty")
	}
	if rank := slices.Index(spellings[:count], ""); rank >= 0 {
		return nil, fmt.Errorf("no token has rank %d", rank)
	}
	return spellings[:count], nil
}
