package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// fromSentencePiece loads a tokenizer.model. The library reads the text of a control piece as ordinary text. Chat
// templates need it to stand for that piece, so, as in transformers, a text is first cut at the added tokens.
func fromSentencePiece(data []byte, config configuration) (*Tokenizer, error) {
	file, err := readSentencePieceFile(data)
	if err != nil {
		return nil, err
	}
	if err := file.checkSupported(); err != nil {
		return nil, fmt.Errorf("%w is not supported; use a GGUF file of the model, or its tokenizer.json", err)
	}
	t := &Tokenizer{bos: none, eos: none, prefixesOnce: config.turnsOff("legacy")}
	t.model, err = file.model()
	if err != nil {
		return nil, fmt.Errorf("%w; download it again", err)
	}
	t.normaliser, err = file.normaliser(config)
	if err != nil {
		return nil, err
	}
	if file.algorithm == algorithmBPE {
		t.stages = []stage{t.model.wordBreaks()}
	}
	t.vocabulary, err = file.vocabulary(config, t.model)
	if err != nil {
		return nil, err
	}
	for name, text := range map[string]string{"bos_token": file.bos, "eos_token": file.eos} {
		if slices.ContainsFunc(t.vocabulary.added, func(token addedToken) bool { return token.text == text }) {
			config.assume(name, text)
		}
	}
	config.assume("add_bos_token", true)
	return t, t.indexAddedTokens()
}

func (file *sentencePieceFile) checkSupported() error {
	hasUnused := slices.ContainsFunc(file.pieces, func(piece sentencePiece) bool { return piece.kind == typeUnused })
	switch {
	case file.algorithm != algorithmUnigram && file.algorithm != algorithmBPE:
		return errors.New("a model_type other than BPE and unigram")
	case file.spaceIsSuffix:
		return errors.New("treat_whitespace_as_suffix")
	case !file.marksSpaces:
		return errors.New("a model without escape_whitespaces")
	case file.algorithm == algorithmBPE && hasUnused:
		return errors.New("BPE with unused pieces") // the library merges them, and then takes them apart again
	}
	return nil
}

func (file *sentencePieceFile) model() (*model, error) {
	all, ordinary := make(map[string]int32, len(file.pieces)), make(map[string]int32, len(file.pieces))
	scores, unknown := make([]float64, len(file.pieces)), none
	for id, piece := range file.pieces {
		if _, seen := all[piece.spelling]; seen || piece.spelling == "" || !utf8.ValidString(piece.spelling) {
			return nil, fmt.Errorf("piece %d, %.40q, is empty, repeated or not UTF-8", id, piece.spelling)
		}
		all[piece.spelling], scores[id] = int32(id), float64(piece.score)
		switch piece.kind {
		case typeNormal:
			ordinary[piece.spelling] = int32(id)
		case typeUnknown:
			unknown = int32(id)
		}
	}
	if unknown == none {
		return nil, errors.New("it has no unknown piece")
	}
	m := newModel(ordinary, false)
	m.missing, m.unknown = fuseMissingLate, unknown
	// Only a model with byte_fallback may have pieces of that type.
	if slices.ContainsFunc(file.pieces, func(piece sentencePiece) bool { return piece.kind == typeByte }) {
		m.setByteFallback(all)
	}
	if file.algorithm == algorithmUnigram {
		m.unigram = newUnigram(file.pieces)
	} else {
		m.setScores(scores)
	}
	return m, nil
}

func (file *sentencePieceFile) normaliser(config configuration) (steps normaliser, err error) {
	if len(file.characterMap) > 0 || file.squeezesSpaces {
		cleaner := &cleaner{squeezes: file.squeezesSpaces}
		cleaner.characters, err = readCharacterMap(file.characterMap)
		if err != nil {
			return nil, err
		}
		for _, piece := range file.pieces {
			if piece.kind == typeUserDefined {
				cleaner.kept.add(addedToken{text: piece.spelling})
			}
		}
		steps = append(steps, cleaner.step())
	}
	steps = append(steps, replace(findString(" "), spaceMark))
	if file.dummyPrefix && !config.turnsOff("add_prefix_space") {
		steps = append(steps, prepend(spaceMark))
	}
	return steps, nil
}

func (file *sentencePieceFile) vocabulary(config configuration, m *model) (*vocabulary, error) {
	tokens := newTokenList(make([]string, len(file.pieces)), false)
	for id, piece := range file.pieces {
		tokens.spellings[id] = piece.spelling
		if piece.kind == typeControl || piece.kind == typeUnknown {
			tokens.add(addedToken{id: int32(id), text: piece.spelling, control: true})
		}
	}
	if err := tokens.addStated(config, m); err != nil {
		return nil, err
	}
	// A special token that is only named has its piece's id, or else the next free one.
	for _, entry := range config.mentioned {
		id := slices.Index(tokens.spellings, entry.Content)
		if id < 0 {
			id = len(tokens.spellings)
		}
		if _, isAdded := tokens.added[int32(id)]; !isAdded {
			tokens.add(entry.rawToken(int32(id)))
		}
	}
	added := tokens.addedInOrder()
	// BPE finds user-defined pieces in the normalised text before it merges. The unigram search scores them itself.
	for id, piece := range file.pieces {
		if piece.kind == typeUserDefined && file.algorithm == algorithmBPE && tokens.spellings[id] == piece.spelling {
			added = append(added, addedToken{
				id: int32(id), text: piece.spelling, normalised: true, verbatim: true,
				control: isControl(piece.spelling, tokens.added[int32(id)].control),
			})
		}
	}
	return newVocabulary(tokens.spellings, added, false), nil
}
