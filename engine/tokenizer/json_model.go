package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// tokenizerJSON is tokenizer.json. Its decoder does not affect ids, and its truncation and padding are settings of
// whichever call came before it was saved, so these are not read.
type tokenizerJSON struct {
	AddedTokens   []addedJSON `json:"added_tokens"`
	Normalizer    *stepJSON   `json:"normalizer"`
	PreTokenizer  *stepJSON   `json:"pre_tokenizer"`
	PostProcessor *stepJSON   `json:"post_processor"`
	Model         modelJSON   `json:"model"`
}

type addedJSON struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LeftStrip  bool   `json:"lstrip"`
	RightStrip bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`

	statedID *int // where added_tokens_decoder or added_tokens.json gives one
}

type modelJSON struct {
	Type         string          `json:"type"`
	Vocabulary   json.RawMessage `json:"vocab"`
	Merges       json.RawMessage `json:"merges"`
	Dropout      float64         `json:"dropout"`
	Unknown      *string         `json:"unk_token"`
	Prefix       string          `json:"continuing_subword_prefix"`
	Suffix       string          `json:"end_of_word_suffix"`
	FuseUnknown  bool            `json:"fuse_unk"`
	ByteFallback bool            `json:"byte_fallback"`
	IgnoreMerges bool            `json:"ignore_merges"`
}

func fromJSON(data []byte, config configuration) (*Tokenizer, error) {
	var file tokenizerJSON
	if err := json.Unmarshal(data, &file); err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	if steps := file.Normalizer.count() + file.PreTokenizer.count() + file.PostProcessor.count(); steps > maxSteps {
		return nil, fmt.Errorf("it has %d steps around its model, and the limit is %d", steps, maxSteps)
	}
	file.AddedTokens = config.extend(file.AddedTokens)
	t := &Tokenizer{bos: none, eos: none}
	var err error
	t.model, err = file.Model.build()
	if err != nil {
		return nil, err
	}
	if file.Normalizer != nil {
		t.normaliser, err = file.Normalizer.normaliser()
		if err != nil {
			return nil, err
		}
	}
	byteLevel, err := t.readPreTokenizer(file.PreTokenizer)
	if err != nil {
		return nil, err
	}
	t.vocabulary, err = file.vocabulary(t.model.ids, byteLevel)
	if err != nil {
		return nil, err
	}
	if err := t.readPostProcessor(file.PostProcessor); err != nil {
		return nil, err
	}
	return t, t.indexAddedTokens()
}

func (m *modelJSON) build() (*model, error) {
	switch {
	case m.Type != "BPE" && m.Type != "":
		return nil, fmt.Errorf("the model type %q is not supported, only BPE", m.Type)
	case m.Vocabulary == nil || m.Merges == nil:
		return nil, errors.New("the model has no vocab and merges; only BPE is supported")
	case m.Dropout != 0:
		return nil, errors.New("dropout makes the ids random; set it to null")
	case m.Prefix != "":
		return nil, errors.New("continuing_subword_prefix is not supported")
	case m.Suffix != "":
		return nil, errors.New("end_of_word_suffix is not supported")
	}
	ids, err := readVocabulary(m.Vocabulary)
	if err != nil {
		return nil, err
	}
	built := newModel(ids, m.ByteFallback)
	built.wholeWords = m.IgnoreMerges
	built.merges = make(map[uint64]merge, len(ids))
	if err := readMerges(m.Merges, built.setMerge); err != nil {
		return nil, err
	}
	if m.Unknown != nil {
		built.unknown, built.missing = built.id(*m.Unknown), unknownMissing
		if m.FuseUnknown {
			built.missing = fuseMissing
		}
		built.unknownName = *m.Unknown
	}
	return built, nil
}

// vocabulary joins the model's tokens and the added ones. As in the library, an added token that the model lacks
// takes the next free id, whatever id the file gives it: that is the id that the model saw in training.
func (file *tokenizerJSON) vocabulary(ids map[string]int32, byteLevel bool) (*vocabulary, error) {
	spellings := make([]string, len(ids)+len(file.AddedTokens))
	place := func(id int32, spelling string) error {
		if int(id) > 2*len(ids)+len(file.AddedTokens)+spareIDs {
			return fmt.Errorf("the token %q has id %d in a vocabulary of %d", spelling, id, len(ids))
		}
		for int(id) >= len(spellings) {
			spellings = append(spellings, "")
		}
		if other := spellings[id]; other != "" && other != spelling {
			return fmt.Errorf("id %d is both %q and %q", id, min(other, spelling), max(other, spelling))
		}
		spellings[id] = spelling
		return nil
	}
	for spelling, id := range ids {
		if err := place(id, spelling); err != nil {
			return nil, err
		}
	}
	var added []addedToken
	seen := map[string]bool{"": true}
	next := int32(len(ids))
	for _, entry := range file.AddedTokens {
		if seen[entry.Content] {
			continue
		}
		seen[entry.Content] = true
		id, found := ids[entry.Content]
		if !found {
			id = next
		}
		next = max(next, id+1)
		if err := place(id, entry.Content); err != nil {
			return nil, err
		}
		token := entry.rawToken(id)
		token.normalised = entry.Normalized
		added = append(added, token)
	}
	return newVocabulary(spellings, added, byteLevel), nil
}

func readVocabulary(source json.RawMessage) (map[string]int32, error) {
	malformed := errors.New("the model's vocab is not a table of tokens and ids")
	var ids map[string]int32
	if json.Unmarshal(source, &ids) != nil {
		return nil, malformed
	}
	for _, id := range ids {
		if id < 0 {
			return nil, malformed
		}
	}
	if len(ids) == 0 {
		return nil, errors.New("the model's vocab is empty")
	}
	return ids, nil
}

// readMerges reads both spellings of a merge: "a b" and ["a", "b"].
func readMerges(source json.RawMessage, set func(rank int, left, right string) error) error {
	decoder := json.NewDecoder(bytes.NewReader(source))
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return errors.New("the model's merges are not a list")
	}
	for rank := 0; decoder.More(); rank++ {
		var pair []string
		var err error
		if bytes.HasPrefix(bytes.TrimLeft(source[decoder.InputOffset():], ", \t\r\n"), []byte("[")) {
			err = decoder.Decode(&pair)
		} else {
			var joined string
			err = decoder.Decode(&joined)
			if strings.HasPrefix(joined, "#version") {
				continue
			}
			pair = strings.SplitN(joined, " ", 2)
		}
		if err != nil || len(pair) != 2 {
			return fmt.Errorf("merge %d is not a pair of tokens", rank)
		}
		if err := set(rank, pair[0], pair[1]); err != nil {
			return err
		}
	}
	return nil
}
