package tokenizer

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// What Moonshot's tokenization_kimi.py knows, and no data file holds.
const (
	kimiClass         = "TikTokenTokenizer"
	kimiFamily        = "kimi-k2"
	kimiControlTokens = 256 // they follow the last rank
	// Text is encoded in windows of so many characters, which are cut again within a long run of white
	// space or of other characters.
	kimiWindow = 400_000
	kimiRun    = 25_000
)

// fromTiktoken loads Kimi's tokenizer, given its tiktoken.model and the members of its tokenizer_config.json.
func fromTiktoken(table []byte, config map[string]json.RawMessage) (*Tokenizer, error) {
	spellings, ids, err := readRanks(table)
	if err != nil {
		return nil, fmt.Errorf("tiktoken.model: %w; download it again", err)
	}
	if class := tokenText(config["tokenizer_class"]); class != kimiClass {
		return nil, fmt.Errorf("tokenizer_config.json: tokenizer_class is %q, but tiktoken.model is supported only "+
			"for Kimi's %s; copy tokenizer_config.json or tokenizer.json from the model that this one was made from",
			class, kimiClass)
	}
	added, err := kimiControls(config["added_tokens_decoder"], len(spellings))
	if err != nil {
		return nil, fmt.Errorf("tokenizer_config.json: %w; copy it from the model that this one was made from", err)
	}
	t := &Tokenizer{model: newModel(ids, false), bos: none, eos: none, newCutter: cutAsKimi}
	t.model.spell, t.model.wholeWords, t.model.ranks = true, true, make([]int32, len(spellings))
	for id := range t.model.ranks {
		t.model.ranks[id] = int32(id)
	}
	for _, token := range added {
		spellings = append(spellings, token.text)
	}
	t.vocabulary = newVocabulary(spellings, added, true)
	kimi, _ := findFamily(kimiFamily)
	// Moonshot's contractions are blind to case, and so take the long s too, which llama.cpp's do not.
	kimi.patterns = []string{strings.ReplaceAll(kimi.patterns[0], `'[sS]`, `'[sS\u017F]`)}
	t.stages, err = kimi.stages()
	if err != nil {
		return nil, err
	}
	return t, t.indexAddedTokens()
}

// readRanks reads lines of a token in base64 and its rank, which is its id. It spells tokens in the byte alphabet.
func readRanks(table []byte) (spellings []string, ids map[string]int32, err error) {
	ids = make(map[string]int32, bytes.Count(table, []byte("\n")))
	number := 0
	for line := range strings.Lines(string(table)) {
		number++
		fields := strings.Fields(line)
		if len(fields) == 0 {
			continue
		}
		piece, pieceErr := base64.StdEncoding.DecodeString(fields[0])
		rank, rankErr := strconv.ParseUint(fields[len(fields)-1], 10, 31)
		if len(fields) != 2 || pieceErr != nil || rankErr != nil {
			return nil, nil, fmt.Errorf("line %d is not a token in base64 and its rank", number)
		}
		spelling := spellBytes(string(piece))
		if _, seen := ids[spelling]; seen {
			return nil, nil, fmt.Errorf("line %d repeats the token %q", number, piece)
		}
		ids[spelling] = int32(rank)
	}
	spellings = make([]string, len(ids))
	for spelling, id := range ids {
		if int(id) < len(spellings) {
			spellings[id] = spelling
		}
	}
	for id, spelling := range spellings {
		if spelling == "" {
			return nil, nil, fmt.Errorf("no token has rank %d", id)
		}
	}
	for value, letter := range byteLetters {
		if _, found := ids[string(letter)]; !found {
			return nil, nil, fmt.Errorf("byte %#02x has no token", value)
		}
	}
	return spellings, ids, nil
}

// kimiControls returns the control tokens in order. Moonshot's code takes only their texts from the config.
func kimiControls(decoder json.RawMessage, first int) ([]addedToken, error) {
	var named map[int]struct {
		Content string
		Special bool
	}
	if json.Unmarshal(decoder, &named) != nil {
		return nil, errors.New("added_tokens_decoder is missing, or is not an object of tokens by id")
	}
	added := make([]addedToken, kimiControlTokens)
	for index := range added {
		id := int32(first + index)
		added[index] = addedToken{id: id, text: reservedText(id), control: true}
	}
	for id, token := range named {
		if id < first || id >= first+len(added) || token.Content == "" {
			return nil, fmt.Errorf("added_tokens_decoder has an empty token or an id outside %d to %d, "+
				"which follow the ranks of tiktoken.model", first, first+len(added)-1)
		}
		added[id-first].text, added[id-first].control = token.Content, isControl(token.Content, token.Special)
	}
	return added, nil
}

// reservedText is Moonshot's spelling of a control id that has no name.
func reservedText(id int32) string { return "<|reserved_token_" + strconv.Itoa(int(id)) + "|>" }

// cutAsKimi finds the offsets at which Moonshot's code cuts a text before it does anything else.
func cutAsKimi() cutter {
	characters, run, wasSpace := 0, 0, false
	return func(part string) (cuts []int) {
		for at, character := range part {
			// Python also counts the four separators of ASCII as white space.
			isSpace := unicode.IsSpace(character) || character >= 0x1c && character <= 0x1f
			if isSpace != wasSpace {
				run, wasSpace = 0, isSpace
			}
			if characters == kimiWindow || run == kimiRun {
				cuts = append(cuts, at)
				run = 0
				characters %= kimiWindow
			}
			characters++
			run++
		}
		return cuts
	}
}
