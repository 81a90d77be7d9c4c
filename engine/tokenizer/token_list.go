package tokenizer

import (
	"fmt"
	"maps"
	"slices"
)

// spareIDs is how far beyond a vocabulary's end an added token may lie.
const spareIDs = 1 << 16

// tokenList gathers the vocabulary of a folder that has no tokenizer.json. There, added tokens have the ids that the
// folder states.
type tokenList struct {
	spellings []string // by id; "" for padding
	added     map[int32]addedToken
	byteLevel bool
}

func newTokenList(spellings []string, byteLevel bool) *tokenList {
	return &tokenList{spellings: spellings, added: map[int32]addedToken{}, byteLevel: byteLevel}
}

// add puts an added token at its id, in place of whatever was there.
func (l *tokenList) add(token addedToken) {
	for int(token.id) >= len(l.spellings) {
		l.spellings = append(l.spellings, "")
	}
	l.spellings[token.id] = token.text
	l.added[token.id] = token
}

// addControls adds control tokens with consecutive ids.
func (l *tokenList) addControls(first int, texts []string) {
	for offset, text := range texts {
		l.add(addedToken{id: int32(first + offset), text: text, control: true})
	}
}

// addStated adds the tokens to which a folder gives ids. They may rename any token but one that the model gives for
// ordinary text. Like transformers' slow tokenizers, it looks for them all before the text is normalised.
func (l *tokenList) addStated(config configuration, m *model) error {
	const advice = "copy the tokenizer's files from the model that this one was made from"
	limit := len(l.spellings) + spareIDs
	for _, entry := range slices.Concat(config.listed, config.mentioned) {
		if entry.statedID == nil {
			continue
		}
		id := *entry.statedID
		if id < 0 || id >= limit || entry.Content == "" {
			return fmt.Errorf("the added token %.40q is empty, or its id %d is far outside the vocabulary; %s",
				entry.Content, id, advice)
		}
		if id < len(l.spellings) && m.id(l.spellings[id]) == int32(id) && l.text(id) != entry.Content {
			return fmt.Errorf("id %d is %q, but the folder's list of added tokens has %.40q there; %s",
				id, l.text(id), entry.Content, advice)
		}
		// added_tokens.json does not say which tokens are special, and the vocabulary may.
		known := l.added[int32(id)]
		entry.Special = entry.Special || known.control && known.text == entry.Content
		l.add(entry.rawToken(int32(id)))
	}
	return nil
}

// text is an ordinary token as a list of added tokens would write it.
func (l *tokenList) text(id int) string {
	if l.byteLevel {
		return readByteAlphabet(l.spellings[id])
	}
	return l.spellings[id]
}

// checkNamed refuses a BOS or EOS that has no id, since a chat template's would be read as ordinary text.
func (l *tokenList) checkNamed(config configuration) error {
	for _, name := range []string{"bos_token", "eos_token"} {
		if text := tokenText(config.members[name]); text != "" && !slices.Contains(l.spellings, text) {
			return fmt.Errorf("the %s %.40q has no id; "+
				"copy tokenizer_config.json from the model that this one was made from", name, text)
		}
	}
	return nil
}

// addedInOrder returns the added tokens by ascending id.
func (l *tokenList) addedInOrder() (tokens []addedToken) {
	for _, id := range slices.Sorted(maps.Keys(l.added)) {
		tokens = append(tokens, l.added[id])
	}
	return tokens
}

func (entry addedJSON) rawToken(id int32) addedToken {
	return addedToken{
		id: id, text: entry.Content, control: isControl(entry.Content, entry.Special),
		stripLeft: entry.LeftStrip, stripRight: entry.RightStrip, singleWord: entry.SingleWord,
	}
}
